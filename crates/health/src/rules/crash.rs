use ashore_report::{Code, Finding};
use ashore_syntax::log;

use super::{ContainerCase, complaint};

pub(super) fn exits_immediately(container: &ContainerCase) -> Option<Finding> {
    let exit = container.bad_exit().filter(|exit| exit.is_success())?;
    let said = container.log().error().map(|line| format!(": {}", log::gist(line))).unwrap_or_default();
    let view = container.case.view;
    let again =
        if view.is_of_compose() && container.status.restart_count == 0 { "" } else { ", and is restarted each time" };
    let cause = format!("{} exits with code 0{again}{said}", container.title());
    let fix = format!("keep the program in the foreground; if it is meant to finish, {}", view.terms().run_once_advice);
    Some(container.finding(Code::ExitsImmediately, field(container), cause, fix).quoting(container.exit_evidence(exit)))
}

pub(super) fn crashed(container: &ContainerCase) -> Option<Finding> {
    let exit = container.bad_exit()?;
    let soon =
        if exit.lasted().is_some_and(|lasted| lasted.as_secs() < 10) { " within seconds of starting" } else { "" };
    let by_its_words = log::advice(container.log(), container.log().last_words(), &container.spec.image);
    let terms = container.case.view.terms();
    let (how, advice) = match exit.code {
        137 => (", killed from outside", terms.killed_advice),
        139 => (", a segmentation fault", "look for a native library that does not suit the image or the processor"),
        143 => (", stopped by SIGTERM", terms.stopped_advice),
        _ if container.log().is_empty() => {
            ("", "no log was found; run the image with the same command and settings to see why it stops")
        }
        _ => ("", &*by_its_words),
    };
    // What a program said before it was killed is not why it stopped.
    let own_end = how.is_empty();
    let said = container.log().exit_reason().filter(|_| own_end).unwrap_or(soon.into());
    let code = if exit.is_forgotten() { "and was restarted".into() } else { format!("with code {}", exit.code) };
    let cause = format!("{} exited {code}{how}{said}", container.title());
    let (advice, field) = complaint::advice(container, container.log().last_words())
        .filter(|_| own_end)
        .unwrap_or((advice.into(), field(container)));
    let fix = match container.status.ready && container.status.is_running() {
        true => format!("it is serving again, so watch whether it lasts; if not, {advice}"),
        false => advice,
    };
    Some(container.finding(Code::CrashLoop, field, cause, fix).quoting(container.exit_evidence(exit)))
}

fn field(container: &ContainerCase) -> &'static [&'static str] {
    if container.spec.command.is_empty() { &["image"] } else { &["command"] }
}
