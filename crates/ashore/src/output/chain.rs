//! A root cause and its effects, drawn as a tree or as a Mermaid graph.

use ashore_report::{Certainty, Effect, Finding, ObjectKey, text};

use super::stream::{Stream, Tone};

/// Of the effects of one cause, so that a failed node does not fill the screen.
const MOST_BRANCHES: usize = 12;
const LONGEST_SYMPTOM: usize = 400;

fn name(object: &ObjectKey, above: Option<&ObjectKey>) -> String {
    match above.is_some_and(|above| above.namespace == object.namespace) || object.namespace.is_empty() {
        true => object.to_string(),
        false => format!("{object} in namespace {}", object.namespace),
    }
}

fn how(effect: &Effect) -> String {
    format!("{}{}", effect.how, if effect.certainty == Certainty::Likely { " (likely)" } else { "" })
}

pub fn tree(root: &Finding, stream: Stream) -> Vec<String> {
    let mut lines = Vec::new();
    branches(&root.effects, root.object.as_ref(), "  ", stream, &mut lines);
    lines
}

fn branches(effects: &[Effect], above: Option<&ObjectKey>, margin: &str, stream: Stream, lines: &mut Vec<String>) {
    let faint = |text: String| stream.paint(Tone::Faint, text);
    for (position, effect) in effects.iter().enumerate().take(MOST_BRANCHES) {
        let (fork, below) = if position + 1 == effects.len() { ("└─", "   ") } else { ("├─", "│  ") };
        let name = stream.paint(Tone::Accent, name(&effect.object, above));
        lines.push(format!("{} {name} {}", faint(format!("{margin}{fork}")), how(effect)));
        let margin = format!("{margin}{below}");
        let code = effect.code.map(|code| format!("{code}: ")).unwrap_or_default();
        let stem = if effect.effects.is_empty() { ' ' } else { '│' };
        let symptom = effect.symptom.as_ref().map(|symptom| text::shorten(symptom, LONGEST_SYMPTOM));
        lines.extend(symptom.map(|symptom| format!("{} {code}{symptom}", faint(format!("{margin}{stem}")))));
        branches(&effect.effects, Some(&effect.object), &margin, stream, lines);
    }
    let rest = effects.get(MOST_BRANCHES..).unwrap_or_default();
    let names = text::list(rest.iter().map(|effect| &effect.object));
    lines.extend((!rest.is_empty()).then(|| format!("{} and {names}", faint(format!("{margin}└─")))));
}

/// An arrow leads from a cause to its effect, and is dotted where that is only likely.
pub fn mermaid(root: &Finding) -> String {
    let title = root.object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
    let mut lines = vec!["flowchart LR".into(), format!("  n0[\"{}\"]", inert(&format!("{title}{}", root.code)))];
    arrows(&root.effects, root.object.as_ref(), 0, &mut lines);
    lines.join("\n")
}

fn arrows(effects: &[Effect], above: Option<&ObjectKey>, from: usize, lines: &mut Vec<String>) {
    for effect in effects.iter().take(MOST_BRANCHES) {
        let code = effect.code.map(|code| format!(": {code}")).unwrap_or_default();
        let (id, label) = (lines.len() - 1, inert(&format!("{}{code}", name(&effect.object, above))));
        let arrow = if effect.certainty == Certainty::Likely { "-.->" } else { "-->" };
        lines.push(format!("  n{from} {arrow}|\"{}\"| n{id}[\"{label}\"]", inert(&effect.how)));
        arrows(&effect.effects, Some(&effect.object), id, lines);
    }
}

/// Mermaid reads quotes, HTML and Markdown in a label, and a character's number as that character.
fn inert(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " -./:".contains(letter);
    text.chars()
        .map(|letter| if is_plain(letter) { letter.into() } else { format!("#{};", u32::from(letter)) })
        .collect()
}

#[cfg(test)]
mod tests {
    use ashore_report::{Code, GroupKind};

    use super::*;

    fn root() -> Finding {
        let effect = |namespace: &str, name: &str, how: &str, code, effects| Effect {
            object: GroupKind::new("apps", "Deployment").named(namespace, name),
            how: how.into(),
            certainty: if code == Some(Code::CrashLoop) { Certainty::Certain } else { Certainty::Likely },
            code,
            symptom: code.map(|_| "it exits".into()),
            effects,
        };
        let web = effect("b", "web", "calls \"]<b>", None, Vec::new());
        let effects = vec![
            effect("a", "api", "calls db:1", Some(Code::CrashLoop), vec![web]),
            effect("a", "cron", "calls db:1", None, Vec::new()),
        ];
        Finding {
            effects,
            ..Finding::new(Code::MissingSecret, "", "").on(&GroupKind::new("apps", "Deployment").named("a", "db"))
        }
    }

    #[test]
    fn a_tree_hangs_each_effect_under_its_cause() {
        let expected = [
            "  ├─ Deployment/api calls db:1",
            "  │  │ crash-loop: it exits",
            "  │  └─ Deployment/web in namespace b calls \"]<b> (likely)",
            "  └─ Deployment/cron calls db:1 (likely)",
        ];
        assert_eq!(tree(&root(), Stream::uncolored()), expected);
    }

    #[test]
    fn a_label_cannot_leave_its_quotes() {
        let expected = [
            "flowchart LR",
            r#"  n0["Deployment/db: missing-secret"]"#,
            r#"  n0 -->|"calls db:1"| n1["Deployment/api: crash-loop"]"#,
            r#"  n1 -.->|"calls #34;#93;#60;b#62;"| n2["Deployment/web in namespace b"]"#,
            r#"  n0 -.->|"calls db:1"| n3["Deployment/cron"]"#,
        ];
        assert_eq!(mermaid(&root()), expected.join("\n"));
    }
}
