//! Flux's `${variables}`, with the string functions of a shell.

use std::collections::{BTreeMap, BTreeSet};

use globset::Glob;

/// A default may hold a variable, which may hold another.
const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct Variables {
    pub values: BTreeMap<String, String>,
    /// Some are unknown, so one with no value stays as it is written.
    pub is_partial: bool,
    /// Those that were read with no value and no default.
    pub unset: BTreeSet<String>,
    /// Those that come from a Secret.
    pub secret_names: BTreeSet<String>,
    /// What functions have made of those.
    pub derived_secrets: BTreeSet<String>,
}

impl Variables {
    /// The error is the expression that Flux would refuse.
    pub fn substitute(&mut self, text: &str) -> Result<String, String> {
        self.substitute_at(text, 0)
    }

    fn substitute_at(&mut self, mut text: &str, depth: usize) -> Result<String, String> {
        let mut result = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            result += before;
            text = match rest.strip_prefix('{') {
                Some(inner) => {
                    let refused = || format!("${{{}", inner.split(['\n', '}']).next().unwrap_or_default());
                    let end = closing_brace(inner).filter(|_| depth < DEEPEST).ok_or_else(refused)?;
                    result += &self.evaluate(&inner[..end], depth)?.ok_or_else(|| refused() + "}")?;
                    &inner[end + 1..]
                }
                None => {
                    result.push('$');
                    rest.strip_prefix('$').unwrap_or(rest)
                }
            };
        }
        Ok(result + text)
    }

    /// `None` for what is no expression.
    fn evaluate(&mut self, expression: &str, depth: usize) -> Result<Option<String>, String> {
        let (counts, rest) = expression.strip_prefix('#').map_or((false, expression), |rest| (true, rest));
        let (name, function) =
            rest.split_at(rest.find(|own: char| !own.is_alphanumeric() && own != '_').unwrap_or(rest.len()));
        let default = [":=", ":-", ":?", ":+", "="].iter().find_map(|operator| function.strip_prefix(operator));
        if name.is_empty() {
            return Ok(None);
        }
        let value = match (self.values.get(name).cloned(), default) {
            (None, _) if self.is_partial && default.is_none() => return Ok(Some(format!("${{{expression}}}"))),
            (value, Some(default)) if value.as_ref().is_none_or(String::is_empty) => {
                return self.substitute_at(default, depth + 1).map(Some);
            }
            (Some(value), Some(_)) => return Ok(Some(value)),
            (Some(value), None) => value,
            (None, _) => {
                self.unset.insert(name.into());
                String::new()
            }
        };
        let function = self.substitute_at(function, depth + 1)?;
        let result = if counts { Some(value.len().to_string()) } else { apply(&function, &value) };
        self.derived_secrets.extend(result.clone().filter(|_| self.secret_names.contains(name)));
        Ok(result)
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    for (position, character) in text.char_indices() {
        match character {
            '{' if text[..position].ends_with('$') => open += 1,
            '}' if open == 0 => return Some(position),
            '}' => open -= 1,
            _ => {}
        }
    }
    None
}

fn apply(function: &str, value: &str) -> Option<String> {
    let operators = ["^^", ",,", "##", "%%", "//", "/#", "/%", "^", ",", "#", "%", "/", ":", ""];
    let (operator, argument) = operators.iter().find_map(|own| Some((*own, function.strip_prefix(own)?)))?;
    let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let (old, new) = argument.split_once('/').unwrap_or((argument, ""));
    Some(match operator {
        "" if argument.is_empty() => value.into(),
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => first.to_uppercase() + others,
        "," => first.to_lowercase() + others,
        "#" | "##" | "%" | "%%" => trim(operator, argument, value)?.into(),
        "/" => value.replacen(old, new, 1),
        "//" => value.replace(old, new),
        "/#" => value.strip_prefix(old).map_or_else(|| value.into(), |rest| format!("{new}{rest}")),
        "/%" => value.strip_suffix(old).map_or_else(|| value.into(), |rest| format!("{rest}{new}")),
        ":" => {
            let (start, length) =
                argument.split_once(':').map_or((argument, None), |(start, length)| (start, Some(length)));
            let (Ok(start), length) = (start.trim().parse::<isize>(), length.and_then(|own| own.trim().parse().ok()))
            else {
                return Some(value.into());
            };
            let start = usize::try_from(start).unwrap_or_else(|_| value.chars().count().saturating_add_signed(start));
            value.chars().skip(start).take(length.unwrap_or(usize::MAX)).collect()
        }
        _ => return None,
    })
}

/// Without the shortest or the longest start or end that matches `pattern`.
fn trim<'a>(operator: &str, pattern: &str, value: &'a str) -> Option<&'a str> {
    let glob = Glob::new(pattern).ok()?.compile_matcher();
    let mut cuts: Vec<_> = value.char_indices().map(|(position, _)| position).chain([value.len()]).collect();
    if matches!(operator, "##" | "%") {
        cuts.reverse();
    }
    let parts = cuts.into_iter().map(|cut| value.split_at(cut));
    let mut parts = parts.map(|(start, end)| if operator.starts_with('#') { (start, end) } else { (end, start) });
    Some(parts.find(|(trimmed, _)| glob.is_match(trimmed)).map_or(value, |(_, rest)| rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Variables {
        let values = [("host", "web.shop.example"), ("empty", ""), ("name", "Ünï")];
        Variables { values: values.map(|(name, value)| (name.into(), value.into())).into(), ..Variables::default() }
    }

    #[test]
    fn each_function_gives_what_a_shell_would() {
        for (text, result) in [
            ("${host} $host $${host} $", "web.shop.example $host ${host} $"),
            ("${none:=a} ${empty:-b} ${host:=c} ${none:=${name}}", "a b web.shop.example Ünï"),
            ("${#host} ${host^^} ${host^} ${name,}", "16 WEB.SHOP.EXAMPLE Web.shop.example ünï"),
            ("${host#*.} ${host##*.} ${host%.*} ${host%%.*}", "shop.example example web.shop web"),
            (
                "${host/./-} ${host//./-} ${host/#web/api} ${host/%example/test}",
                "web-shop.example web-shop-example api.shop.example web.shop.test",
            ),
            ("${host:4} ${host:4:4} ${host: -7} ${name:1:9}", "shop.example shop example nï"),
        ] {
            assert_eq!(variables().substitute(text).as_deref(), Ok(result));
        }
    }

    #[test]
    fn an_unset_variable_is_noted_and_a_malformed_one_is_refused() {
        let mut all = variables();
        assert_eq!(all.substitute("a${none}b").as_deref(), Ok("ab"));
        assert_eq!(Vec::from_iter(&all.unset), ["none"]);
        all.secret_names.insert("host".into());
        all.substitute("${host:4} ${name^^}").unwrap();
        assert_eq!(Vec::from_iter(&all.derived_secrets), ["shop.example"]);
        assert_eq!(Variables { is_partial: true, ..variables() }.substitute("${none}").as_deref(), Ok("${none}"));
        assert_eq!(all.substitute("x: ${a.b}"), Err("${a.b}".into()));
        assert_eq!(all.substitute("${host\nnext"), Err("${host".into()));
        assert!(all.substitute(&("${a:=".repeat(999) + &"}".repeat(999))).is_err());
    }
}
