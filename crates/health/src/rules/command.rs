use ashore_report::{Code, Ends, Finding};

use super::{ContainerCase, says};

/// The runtime's complaint where the process was made but could not become the program. It is then the whole log.
pub(super) fn runtime_line<'a>(container: &ContainerCase<'a>) -> Option<&'a str> {
    container.bad_exit().filter(|exit| matches!(exit.code, 1 | 255))?;
    let [line] = container.log().excerpt()[..] else { return None };
    (line.starts_with("exec ") || says(line, &["exec user process caused", "exec container process"])).then_some(line)
}

pub(super) fn cannot_run(container: &ContainerCase) -> Option<Finding> {
    let about_the_program = |said: &&str| says(said, &["exec: ", "executable"]);
    let by_runtime = container.start_error().filter(about_the_program).or_else(|| runtime_line(container));
    let code = match (by_runtime, container.bad_exit().map(|exit| exit.code)) {
        (Some(said), _) if says(said, &["not found", "no such file"]) => Code::CommandNotFound,
        (Some(said), _) if says(said, &["permission denied", "is a directory", "not permitted"]) => {
            Code::CommandNotExecutable
        }
        (None, Some(127)) => Code::CommandNotFound,
        (None, Some(126)) => Code::CommandNotExecutable,
        _ => return None,
    };
    let (title, image) = (container.title(), &container.spec.image);
    let program = match (by_runtime, container.spec.command.first()) {
        (None, _) => format!("a command that {title} runs"),
        (Some(_), Some(program)) => format!("the command \"{program}\""),
        (Some(_), None) => "the image's entry point".into(),
    };
    let (cause, fix) = match code {
        Code::CommandNotFound => (
            format!("{program} is not in image {image}"),
            "correct the command or add it to the image; if the file exists, its #! interpreter or its C library is missing",
        ),
        _ => (
            format!("{program} cannot be executed"),
            "make it an executable file in the image (chmod +x), for the user that it runs as",
        ),
    };
    let field = if container.spec.command.is_empty() { "image" } else { "command" };
    let finding = container.finding(code, &[field], cause, fix);
    Some(match (by_runtime, container.bad_exit()) {
        (None, Some(exit)) => finding.ending(Ends::AfterGrace).quoting(container.exit_evidence(exit)),
        _ => finding.quoting(by_runtime),
    })
}
