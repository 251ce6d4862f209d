//! What to do about an error, as far as its own words tell. Whoever knows the pod or its history may know better.

use std::sync::LazyLock;

use regex::Regex;

use super::{CallFailure, Log, PATTERNS, ServerError, Topic, failed_call, rejects_configuration, remark};

static SOURCE_LINE: LazyLock<Regex> = LazyLock::new(|| crate::pattern(r"\.[a-z]+(:|:line |., line )[0-9]"));

/// For `error`, a line of `log`, from a container of `image`.
pub fn advice(log: &Log, error: Option<&str>, image: &str) -> String {
    let known = error.and_then(|line| {
        of_a_server(line)
            .or_else(|| of_missing_code(line, image))
            .or_else(|| of_a_setting(line))
            .or_else(|| of_a_call(line))
            .or_else(|| of_a_bug(log, line, image))
    });
    known.unwrap_or_else(|| {
        format!("check the command and the settings that image {image} is given, or go back to an image that worked")
    })
}

fn of_a_server(line: &str) -> Option<String> {
    let error = ServerError::in_clients_line(line)?;
    Some(error.fix(error.address.as_ref().map_or("the server", |address| &address.host)))
}

pub fn names_missing_code(line: &str) -> bool {
    of_missing_code(line, "").is_some()
}

fn of_missing_code(line: &str, image: &str) -> Option<String> {
    let name = PATTERNS.missing_code.iter().find_map(|pattern| pattern.0.captures(line)?.name("name"))?.as_str();
    Some(format!("image {image} has no {name}; add it to the build, or correct the name"))
}

fn of_a_setting(line: &str) -> Option<String> {
    if rejects_configuration(line) {
        return Some("correct the setting that it rejects".into());
    }
    let remark = remark(line)?;
    let path = remark.path().unwrap_or("that path");
    Some(match remark.topic {
        Topic::Variable => format!("set {} in its environment", remark.part("name")),
        Topic::NoFile => format!("mount {path} or add it to the image, or correct the path"),
        Topic::ReadOnly => format!("mount a writable volume where it writes {path}, or write elsewhere"),
        Topic::DiskFull => format!("free some room at {path}, or make its volume larger"),
        Topic::Permission => format!("let its user use {path}, or run it as the owner"),
        Topic::Heap => "raise the size of the runtime's heap, or look for a leak".into(),
        Topic::PortTaken => "give it a port that nothing else in the container listens on".into(),
        Topic::Certificate => "renew that certificate, or have the caller trust whoever signed it".into(),
        Topic::Schema => "run its migrations, or go back to the release that fits the schema".into(),
        _ => return None,
    })
}

fn of_a_call(line: &str) -> Option<String> {
    let call = failed_call(line)?;
    let address = call.addresses.first()?;
    Some(match call.failure {
        CallFailure::Lookup => {
            format!("correct the name {}, or make sure that such a host exists", address.host)
        }
        CallFailure::Resolver => format!("check the name server, which gave no answer for {}", address.host),
        CallFailure::Timeout => {
            format!("check that {address} is up and not overloaded, and that nothing blocks the way")
        }
        CallFailure::Answer | CallFailure::Named => format!("see what {address} logs about these calls"),
        _ => format!("check that {address} is the right address, and that something listens there"),
    })
}

fn of_a_bug(log: &Log, line: &str, image: &str) -> Option<String> {
    let mut frames = log.errors().into_iter().rfind(|error| line.ends_with(&error.line))?.trace;
    frames.retain(|frame| SOURCE_LINE.is_match(frame));
    // Python prints the innermost frame last.
    let Some(frame) = frames.iter().rfind(|frame| frame.starts_with("File ")).or(frames.first()) else {
        let is_a_bug = PATTERNS.bugs.first().is_some_and(|bug| bug.0.is_match(line));
        return is_a_bug.then(|| format!("correct the code of image {image}, or the input that it gets"));
    };
    let frame = frame.split(" +0x").next()?;
    let place = frame.trim_start_matches("at ").trim_start_matches("from ");
    Some(format!("correct the code of image {image} at {place}, or the input that it gets there"))
}
