//! Each tool, and the command line that it stands for. No argument can become a flag.

use std::sync::Arc;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_LINES: u64 = 1000;

/// Its name, its JSON type, and what it is.
type Parameter = (&'static str, &'static str, &'static str);

const CONTEXT: Parameter = ("context", "string", "A context of the kubeconfig");
const NAMESPACE: Parameter = ("namespace", "string", "The namespace");
const APP: Parameter = ("app", "string", "An app, a Helm release or a Compose project");
const ENV: Parameter = ("env", "string", "The environment of a stack");
const TARGET: Parameter = ("target", "string", "One target of that environment");
const ALL: Parameter = ("all_namespaces", "boolean", "Look in every namespace");
const SUBJECT: Parameter =
    ("subject", "string", "An object such as deploy/web; or the path of a stack or a Compose file");
const RECORDED: Parameter = ("subject", "string", "The path of a stack or a Compose file, in place of app");

const TOOLS: [(&str, &str, &[Parameter]); 7] = [
    (
        "why",
        "Find the root cause of whatever is unhealthy, with evidence and a fix, however it was deployed",
        &[
            SUBJECT,
            APP,
            NAMESPACE,
            ALL,
            CONTEXT,
            ENV,
            TARGET,
            ("to", "string", "Follow the subject's call to HOST:PORT"),
        ],
    ),
    (
        "status",
        "Show the health of an app, an object or a namespace",
        &[SUBJECT, APP, NAMESPACE, ALL, CONTEXT, ENV, TARGET],
    ),
    (
        "logs",
        "Read the logs of every container of a workload, a Service or an app, merged by time",
        &[
            SUBJECT,
            APP,
            NAMESPACE,
            CONTEXT,
            ENV,
            TARGET,
            ("container", "string", "Only this container or Compose service"),
            ("since", "string", "Only this far back, such as 10m"),
            ("tail", "integer", "How many lines of each container: 100 unless given, and 1000 at most"),
            ("errors", "boolean", "Only the lines that state an error"),
            ("previous", "boolean", "The log from before the container's last restart"),
        ],
    ),
    (
        "plan",
        "Show what deploying a source would change, and what would probably go wrong",
        &[
            ("subject", "string", "The path of manifests, a kustomization, a chart, a Compose file or a stack"),
            APP,
            NAMESPACE,
            CONTEXT,
            ENV,
            TARGET,
            ("values", "array", "A chart's values files"),
            ("var", "array", "Variables for templates and stacks, each as NAME=VALUE"),
            ("image", "array", "Images to set, each as NAME=REF"),
            ("argocd", "boolean", "Follow Argo CD's sync waves and hooks"),
        ],
    ),
    ("history", "List an app's revisions", &[RECORDED, APP, NAMESPACE, CONTEXT, ENV, TARGET]),
    (
        "diff",
        "Show what differs between two revisions of an app; the last two unless they are given",
        &[
            RECORDED,
            APP,
            NAMESPACE,
            CONTEXT,
            ENV,
            TARGET,
            ("from", "integer", "A revision"),
            ("until", "integer", "A later one"),
        ],
    ),
    (
        "explain",
        "Say what a finding's code means, or list the codes",
        &[("subject", "string", "A code, such as crash-loop")],
    ),
];

pub struct Call {
    pub verb: &'static str,
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// Whether the server's own namespace is meant where it names none.
    pub takes_a_namespace: bool,
    flags: Vec<String>,
    pub positions: Vec<String>,
}

pub fn all() -> Vec<Tool> {
    let property = |(name, kind, about): &Parameter| {
        let mut schema = json!({"type": kind, "description": about});
        if *kind == "array" {
            schema["items"] = json!({"type": "string"});
        }
        (name.to_string(), schema)
    };
    let tool = |(name, about, parameters): (&'static str, &'static str, &[Parameter])| {
        let properties: JsonObject = parameters.iter().map(property).collect();
        let schema =
            [("type", "object".into()), ("properties", properties.into()), ("additionalProperties", false.into())];
        let schema = JsonObject::from_iter(schema.map(|(key, value): (_, Value)| (key.to_owned(), value)));
        Tool::new(name, about, Arc::new(schema)).with_annotations(ToolAnnotations::new().read_only(true))
    };
    TOOLS.map(tool).into()
}

/// `None` if there is no such tool.
pub fn call(name: &str, mut arguments: JsonObject) -> Option<Result<Call, String>> {
    let (verb, _, parameters) = TOOLS.into_iter().find(|(verb, ..)| *verb == name)?;
    arguments.retain(|_, value| !value.is_null());
    if arguments.contains_key("until") && !arguments.contains_key("from") {
        return Some(Err("until needs from".into()));
    }
    if verb == "logs" {
        let tail = arguments.entry("tail").or_insert(100.into());
        *tail = tail.as_u64().map_or(tail.clone(), |lines| lines.min(MOST_LINES).into());
    }
    let takes_a_namespace = parameters.contains(&NAMESPACE) && arguments.get(ALL.0).is_none_or(|all| *all != true);
    let (context, namespace, flags, positions) = Default::default();
    let mut call = Call { verb, context, namespace, takes_a_namespace, flags, positions };
    let added =
        parameters.iter().try_for_each(|own| arguments.remove(own.0).map_or(Ok(()), |value| call.add(own, value)));
    Some(added.and_then(|()| arguments.keys().next().map_or(Ok(call), |name| Err(format!("{verb} takes no {name}")))))
}

impl Call {
    fn add(&mut self, (name, kind, _): &Parameter, value: Value) -> Result<(), String> {
        let flag = format!("--{}", name.replace('_', "-"));
        let values = match (*kind, value) {
            ("boolean", Value::Bool(is_on)) => {
                self.flags.extend(is_on.then_some(flag));
                return Ok(());
            }
            ("string", Value::String(text)) => Some(vec![text]),
            ("integer", number) => number.as_u64().map(|number| vec![number.to_string()]),
            ("array", list) => Vec::<String>::deserialize(list).ok(),
            _ => None,
        };
        let mut values = values.ok_or_else(|| format!("{name} must be of the type {kind}"))?;
        match *name {
            "context" => self.context = values.pop(),
            "namespace" => self.namespace = values.pop(),
            "subject" | "from" | "until" => self.positions.extend(values),
            _ => self.flags.extend(values.iter().map(|value| format!("{flag}={value}"))),
        }
        Ok(())
    }

    pub fn words(&self) -> Vec<String> {
        let place = [("context", &self.context), ("namespace", &self.namespace)];
        let place = place.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
        let head = [self.verb, "--json", "--quiet"].map(str::to_owned).into_iter().chain(place);
        head.chain(self.flags.clone()).chain(["--".into()]).chain(self.positions.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::args::Cli;

    fn words(tool: &str, arguments: Value) -> Result<Vec<String>, String> {
        call(tool, arguments.as_object().cloned().unwrap()).unwrap().map(|call| call.words())
    }

    #[test]
    fn every_parameter_is_one_that_its_command_takes() {
        for (tool, _, parameters) in TOOLS {
            for (name, kind, _) in parameters {
                let value = match *kind {
                    "string" => json!(if *name == "to" { "db:5432" } else { "10m" }),
                    "integer" => json!(3),
                    "array" => json!(["a=b"]),
                    _ => json!(true),
                };
                let mut arguments = json!({"subject": "web"});
                arguments[name] = value;
                if *name == "until" {
                    assert!(words(tool, arguments.clone()).is_err());
                    arguments["from"] = 1.into();
                }
                let words = ["ashore".into()].into_iter().chain(words(tool, arguments).unwrap());
                Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{tool} {name}: {error}"));
            }
        }
    }

    #[test]
    fn no_argument_becomes_a_flag() {
        let given = words("why", json!({"subject": "--probe", "app": "a --show-secrets"})).unwrap();
        assert_eq!(given, ["why", "--json", "--quiet", "--app=a --show-secrets", "--", "--probe"]);
        assert_eq!(words("why", json!({"probe": true})), Err("why takes no probe".into()));
        assert!(words("logs", json!({"tail": 1_000_000})).unwrap().contains(&"--tail=1000".into()));
        assert!(words("logs", json!({"tail": "all"})).is_err());
    }
}
