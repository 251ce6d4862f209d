use std::path::{Path, PathBuf};

use ashore_report::Reporter;
use base64::{Engine, engine::general_purpose::STANDARD};
use handlebars::{Context, Handlebars, Helper, HelperDef, RenderContext, RenderError, RenderErrorReason, ScopedJson};
use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::{SourceFile, to_yaml};

/// Helpers within helpers can double their text at each level. No object may be nearly this large.
const LARGEST_VALUE_MIB: usize = 16;

/// It gets its arguments and the template's folder. `None` is a wrong number or type of arguments.
type Function = fn(&[&Value], &Path) -> Option<Result<Value, String>>;

const HELPERS: [(&str, &str, Function); 10] = [
    ("default", "VALUE FALLBACK", |arguments, _| {
        let [value, fallback] = arguments else { return None };
        Some(Ok(if value.is_null() || **value == "" { *fallback } else { *value }.clone()))
    }),
    ("quote", "VALUE", |arguments, _| made(Value::from(text(one(arguments)?)).to_string())),
    ("json", "VALUE", |arguments, _| made(one(arguments)?.to_string())),
    ("yaml", "VALUE", |arguments, _| made(to_yaml(one(arguments)?).trim_end().into())),
    ("indent", "WIDTH TEXT", |arguments, _| {
        let ([Value::Number(width), value] | [value, Value::Number(width)]) = arguments else { return None };
        let margin = " ".repeat(width.as_u64().filter(|width| *width <= 200)? as usize);
        made(text(value).lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n"))
    }),
    ("base64", "TEXT", |arguments, _| made(STANDARD.encode(text(one(arguments)?)))),
    ("base64decode", "TEXT", |arguments, _| {
        let decoded = STANDARD.decode(text(one(arguments)?)).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        Some(decoded.map(Value::from).ok_or_else(|| "base64decode was not given text in base64".into()))
    }),
    ("sha256", "TEXT", |arguments, _| made(hex::encode(digest(&SHA256, text(one(arguments)?).as_bytes())))),
    ("env", "\"NAME\" [FALLBACK]", |arguments, _| {
        let ([Value::String(name)] | [Value::String(name), _]) = arguments else { return None };
        let value = std::env::var(name).ok().map(Value::from).or(arguments.get(1).map(|fallback| (*fallback).clone()));
        Some(value.ok_or_else(|| {
            format!("the environment has no {name}; for a fallback, write {{{{env \"{name}\" \"VALUE\"}}}}")
        }))
    }),
    ("file", "\"PATH\"", |arguments, folder| {
        let text = SourceFile::verbatim(&folder.join(one(arguments)?.as_str()?));
        Some(text.map(Value::from).map_err(|fault| fault.cause))
    }),
];

fn one<'a>(arguments: &[&'a Value]) -> Option<&'a Value> {
    arguments.first().copied().filter(|_| arguments.len() == 1)
}

fn made(text: String) -> Option<Result<Value, String>> {
    let is_small = text.len() <= LARGEST_VALUE_MIB << 20;
    Some(if is_small {
        Ok(text.into())
    } else {
        Err(format!("a helper's value passes the limit of {LARGEST_VALUE_MIB} MiB"))
    })
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    HELPERS.iter().map(|(name, ..)| *name)
}

pub(super) fn register(registry: &mut Handlebars, folder: &Path, reporter: Option<&Reporter>) {
    for (name, usage, function) in HELPERS {
        registry.register_helper(
            name,
            Box::new(Strict { usage, function, folder: folder.into(), reporter: reporter.cloned() }),
        );
    }
}

/// A helper that refuses an argument with no value.
struct Strict {
    usage: &'static str,
    function: Function,
    folder: PathBuf,
    reporter: Option<Reporter>,
}

impl HelperDef for Strict {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        call: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        context: &'rc Context,
        scope: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        let name = call.name();
        // With no arguments, `{{env}}` is a variable of that name.
        if call.params().is_empty() {
            let variable = scope.evaluate(context, name)?;
            return if variable.is_missing() {
                Err(RenderError::strict_error(Some(&name.into())))
            } else {
                Ok(variable)
            };
        }
        if let Some(missing) =
            call.params().iter().skip(usize::from(name == "default")).find(|found| found.is_value_missing())
        {
            return Err(RenderError::strict_error(missing.relative_path()));
        }
        let arguments: Vec<_> = call.params().iter().map(|found| found.value()).collect();
        let result = (self.function)(&arguments, &self.folder);
        let result = result.unwrap_or_else(|| Err(format!("write it as {{{{{name} {}}}}}", self.usage)));
        if let (Ok(value), Some(reporter), Some(Value::String(source))) = (&result, &self.reporter, arguments.first()) {
            // A variable of the environment, or a file, is a secret by its name like any other setting.
            match name {
                "env" => reporter.register_settings(source, value),
                "file" => register_file(Path::new(source), text(value).trim(), reporter),
                _ => {}
            }
        }
        result.map(ScopedJson::Derived).map_err(|problem| RenderErrorReason::Other(problem).into())
    }
}

/// By its name, with or without the extension, and by its folder: `token.txt`, `server.key`, `secrets/db`.
fn register_file(path: &Path, content: &str, reporter: &Reporter) {
    let name = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
    let (folder, stem) = (name(path.parent().and_then(Path::file_name)), name(path.file_stem()));
    let file = serde_json::json!({name(path.file_name()): content, stem: content});
    reporter.register_settings(&folder, &file);
}
