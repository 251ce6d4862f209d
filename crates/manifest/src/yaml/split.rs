use std::ops::Range;

use serde_json::Value;

use super::scalar;

/// The place of one document in a file.
pub(super) struct Piece {
    pub range: Range<usize>,
    pub first_line: usize,
    /// Its value, where it is JSON and so was read in finding its end.
    pub json: Option<Value>,
}

/// Splits at `---` lines, and between JSON objects that follow one another.
pub(super) fn split(text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let (mut start, mut first_line, mut offset) = (0, 1, 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if is_separator(line) {
            pieces.extend(split_json(text, start..offset, first_line));
            (start, first_line) = (offset + line.len(), index + 2);
        }
        offset += line.len();
    }
    pieces.extend(split_json(text, start..offset, first_line));
    pieces
}

/// Whether `text`, which is the JSON of `value`, has more keys than `value` kept.
pub(super) fn repeats_a_key(text: &str, value: &Value) -> bool {
    let (mut written, mut is_quoted, mut is_escaped) = (0, false, false);
    for byte in text.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b':' if !is_quoted => written += 1,
            _ => {}
        }
    }
    written > count_keys(value)
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_keys).sum(),
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        _ => 0,
    }
}

fn is_separator(line: &str) -> bool {
    // Files joined with `cat` keep their byte-order marks.
    let rest = line.trim_start_matches('\u{feff}').strip_prefix("---").map(str::trim);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
}

fn split_json(text: &str, range: Range<usize>, first_line: usize) -> Vec<Piece> {
    let document = &text[range.clone()];
    let as_yaml = || vec![Piece { range: range.clone(), first_line, json: None }];
    if !document.trim_start().starts_with('{') {
        return as_yaml();
    }
    let mut stream = serde_json::Deserializer::from_str(document).into_iter::<Value>();
    let (mut pieces, mut start, mut line) = (Vec::new(), 0, first_line);
    while let Some(value) = stream.next() {
        // Flow-style YAML starts with a brace too.
        let Ok(mut value) = value else { return as_yaml() };
        if !normalise(&mut value, super::parse::DEEPEST) {
            return as_yaml();
        }
        let end = stream.byte_offset();
        pieces.push(Piece { range: range.start + start..range.start + end, first_line: line, json: Some(value) });
        line += document[start..end].matches('\n').count();
        start = end;
    }
    pieces
}

/// Makes whole floats integers. False if the value nests too deep, which the YAML reader then says with a line.
fn normalise(value: &mut Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter_mut().all(|item| normalise(item, levels - 1)),
        Value::Object(fields) => levels > 0 && fields.values_mut().all(|field| normalise(field, levels - 1)),
        _ => {
            if let Some(float) = value.as_f64().filter(|_| !value.is_i64()) {
                *value = scalar::from_float(float);
            }
            true
        }
    }
}
