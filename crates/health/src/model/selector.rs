use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Json;

pub type Labels = BTreeMap<String, String>;

/// Whether `labels` meet a label selector or a node selector term.
pub fn selects(selector: &Value, labels: &Labels) -> bool {
    let mut pairs = selector["matchLabels"].as_object().into_iter().flatten();
    pairs.all(|(key, value)| labels.get(key).is_some_and(|found| found == value.text()))
        && selector["matchExpressions"].items().iter().all(|expression| meets(expression, labels))
}

fn meets(expression: &Value, labels: &Labels) -> bool {
    let found = labels.get(expression["key"].text());
    let listed = found.is_some_and(|found| expression["values"].items().iter().any(|value| value == found));
    let numbers = || Some((found?.parse::<i64>().ok()?, expression["values"][0].text().parse::<i64>().ok()?));
    match expression["operator"].text() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => found.is_some(),
        "DoesNotExist" => found.is_none(),
        "Gt" => numbers().is_some_and(|(found, bound)| found > bound),
        "Lt" => numbers().is_some_and(|(found, bound)| found < bound),
        _ => false,
    }
}

/// Reads a selector as written after `-l`, such as `app=web,tier in (a,b),!old`.
pub fn parse_selector(text: &str) -> Result<Value, String> {
    let mut depth = 0;
    let terms = text.split(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    });
    let expressions = terms.map(str::trim).filter(|term| !term.is_empty()).map(|term| {
        parse_term(term)
            .ok_or_else(|| format!("\"{term}\" is not a selector such as app=web, app!=web, app in (a,b) or !app"))
    });
    Ok(json!({"matchExpressions": expressions.collect::<Result<Vec<_>, _>>()?}))
}

fn parse_term(term: &str) -> Option<Value> {
    let forms =
        [("!=", "NotIn"), ("==", "In"), ("=", "In"), (" notin", "NotIn"), (" in", "In"), (">", "Gt"), ("<", "Lt")];
    let (key, operator, values) = match forms
        .iter()
        .find_map(|(sign, operator)| Some((term.split_once(sign)?, *operator)))
    {
        Some(((key, values), operator)) => {
            (key, operator, values.trim().trim_matches(['(', ')']).split(',').map(str::trim).collect())
        }
        None => term.strip_prefix('!').map_or((term, "Exists", Vec::new()), |key| (key, "DoesNotExist", Vec::new())),
    };
    let is_plain = |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let key = Some(key.trim()).filter(|key| !key.is_empty() && is_plain(key) && values.iter().all(is_plain))?;
    Some(json!({"key": key, "operator": operator, "values": values}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_read_as_in_kubectl() {
        let labels = Labels::from([("app".into(), "web".into()), ("index".into(), "3".into())]);
        let meets = |text| selects(&parse_selector(text).unwrap(), &labels);
        assert!(
            ["app=web", "app==web,index", "app in (db, web),!old", "tier!=a", "index>2", "app notin (db)"]
                .into_iter()
                .all(meets)
        );
        assert!(!["app=db", "!app", "tier", "app=web,index<3"].into_iter().any(meets));
        assert!(parse_selector("app web").is_err() && parse_selector("=web").is_err());
    }
}
