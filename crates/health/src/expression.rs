//! Expressions in CEL, over JSON.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, OnceLock},
};

use cel::{Context, Env, Program};
use serde::Deserialize;
use serde_json::Value;

const LONGEST: usize = 2000;
/// The parser's own limit on nesting is deeper than an ordinary thread's stack.
const PARSER_STACK: usize = 64 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// Compiled when it is first used.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Expression {
    pub source: String,
    program: OnceLock<Result<Program, String>>,
}

impl From<String> for Expression {
    fn from(source: String) -> Self {
        Self { source: source.trim().into(), program: OnceLock::new() }
    }
}

impl Expression {
    pub fn check(&self) -> Result<(), String> {
        self.program().map(drop)
    }

    /// The names that it reads, those of its own loops included.
    pub fn variables(&self) -> Vec<String> {
        let names = |program: &Program| program.references().variables().into_iter().map(str::to_owned).collect();
        self.program().map(names).unwrap_or_default()
    }

    pub fn holds(&self, variables: &Value) -> Result<bool, String> {
        self.value(variables)?.as_bool().ok_or_else(|| "its value is not true or false".into())
    }

    pub fn value(&self, variables: &Value) -> Result<Value, String> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        Ok(from_cel(&self.program()?.execute(&context).map_err(|error| error.to_string())?))
    }

    fn program(&self) -> Result<&Program, String> {
        self.program.get_or_init(|| compile(&self.source)).as_ref().map_err(String::clone)
    }
}

fn compile(source: &str) -> Result<Program, String> {
    if source.len() > LONGEST {
        return Err(format!("a CEL expression is longer than the limit of {LONGEST} characters"));
    }
    let parse = || ENVIRONMENT.compile(source).map_err(|all| all.errors.first().map(|first| first.msg.clone()));
    let parsed = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse).ok()?.join().ok()
    });
    parsed.unwrap_or(Err(None)).map_err(|why| format!("`{source}` is not valid CEL: {}", why.unwrap_or_default()))
}

/// Whole numbers become `int`, as in Kubernetes' own CEL; through serde they would be `uint`, and `x - 1` an error.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map.iter().map(|(k, v)| (k.clone(), to_cel(v))).collect::<HashMap<_, _>>().into(),
    }
}

fn from_cel(value: &cel::Value) -> Value {
    match value {
        cel::Value::Bool(flag) => (*flag).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) => (*number).into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(from_cel).collect(),
        cel::Value::Map(map) => map.map.iter().map(|(key, value)| (key.to_string(), from_cel(value))).collect(),
        _ => Value::Null,
    }
}
