//! YAML values that stand on the lines below their name: a block of text, or a list.

use std::ops::Range;

use super::lines;
use crate::redact::names::{is_secret_name, is_secret_setting};

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut rest) = (Vec::new(), lines(text));
    while let Some((_, line)) = rest.next() {
        let Some((name, mark)) = line.trim().trim_start_matches("- ").split_once(':') else { continue };
        let (name, mark) = (name.trim_matches(['"', '\'']), mark.trim());
        let is_a_block = mark.starts_with(['|', '>']) && mark.len() <= 3;
        if !(is_a_block || mark.is_empty()) || name.contains(' ') || !is_secret_name(name) {
            continue;
        }
        for (offset, below) in rest.clone().filter(|(_, below)| !below.trim().is_empty()) {
            let value = match below.trim().strip_prefix("- ") {
                _ if is_a_block && indent(below) > indent(line) => below.trim(),
                Some(item) if !is_a_block && indent(below) >= indent(line) && !item.contains(": ") => item,
                _ => break,
            };
            if is_secret_setting(name, value.trim_matches(['"', '\''])) {
                let end = offset + below.trim_end().len();
                found.push(end - value.len()..end);
            }
        }
    }
    found
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
