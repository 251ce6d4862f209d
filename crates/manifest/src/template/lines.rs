//! Which line of a template each rendered line came from. A second rendering, with a mark on each line, tells.

use handlebars::{Template, template::TemplateElement};

/// From the private use area, on both sides of a line number.
const MARK: char = '\u{f8f0}';

pub(super) fn mark(mut template: Template, source: &str) -> Template {
    let ends = source.match_indices('\n').map(|(position, _)| position + 1);
    mark_within(&mut template, source, &[0].into_iter().chain(ends).collect::<Vec<_>>());
    template
}

fn mark_within(template: &mut Template, source: &str, starts: &[usize]) {
    for (element, position) in template.elements.iter_mut().zip(&template.mapping) {
        let (line, column) = (position.0, position.1);
        match element {
            TemplateElement::RawString(text) => {
                // Its position may lie anywhere in the white space before its first word.
                let start = starts.get(line.saturating_sub(1)).copied().unwrap_or_default();
                let rest = source.get(start..).unwrap_or_default();
                let skipped: usize = rest.chars().take(column.saturating_sub(1)).map(char::len_utf8).sum();
                let blank = &text[..text.len() - text.trim_start().len()];
                let before = &rest[skipped..rest.len() - rest[skipped..].trim_start().len()];
                let first = (line + before.matches('\n').count()).saturating_sub(blank.matches('\n').count());
                *text = text
                    .split('\n')
                    .zip(first..)
                    .map(|(part, line)| format!("{MARK}{line}{MARK}{part}"))
                    .collect::<Vec<_>>()
                    .join("\n");
            }
            TemplateElement::HelperBlock(block) => {
                block
                    .template
                    .iter_mut()
                    .chain(&mut block.inverse)
                    .for_each(|inner| mark_within(inner, source, starts));
            }
            _ => {}
        }
    }
}

/// A line that a helper made has no mark, and belongs to the line before it.
pub(super) fn read(rendered: &str) -> Vec<usize> {
    let each = rendered.split('\n').scan(1, |current, line| {
        *current = line.rsplit(MARK).nth(1).and_then(|number| number.parse().ok()).unwrap_or(*current).max(1);
        Some(*current)
    });
    each.collect()
}
