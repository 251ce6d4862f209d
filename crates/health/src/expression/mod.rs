//! Expressions in CEL, over JSON.

mod meter;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, OnceLock},
};

use cel::{Context, Env, IdedExpr};
use meter::Meter;
use serde::Deserialize;
use serde_json::Value;

const LONGEST: usize = 2000;
/// The parser's own limit on nesting is deeper than an ordinary thread's stack, both to parse and to evaluate.
const DEEP_STACK: usize = 64 << 20;
/// Up to this depth an evaluation fits any stack, and is spared the cost of a thread.
const SHALLOW: usize = 10;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// Compiled when it is first used.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Expression {
    pub source: String,
    program: OnceLock<Result<Program, String>>,
}

#[derive(Debug)]
struct Program {
    tree: IdedExpr,
    depth: usize,
}

impl From<String> for Expression {
    fn from(source: String) -> Self {
        Self { source: source.trim().into(), program: OnceLock::new() }
    }
}

impl Expression {
    /// Whether it compiles, and does not pass the limit on its work even with nothing to read.
    pub fn check(&self) -> Result<(), String> {
        self.evaluate(&Value::Null).map(drop)
    }

    /// The names that it reads, those of its own loops included.
    pub fn variables(&self) -> Vec<String> {
        let names = |program: &Program| program.tree.references().variables().into_iter().map(str::to_owned).collect();
        self.program().map(names).unwrap_or_default()
    }

    pub fn holds(&self, variables: &Value) -> Result<bool, String> {
        self.value(variables)?.as_bool().ok_or_else(|| "its value is not true or false".into())
    }

    pub fn value(&self, variables: &Value) -> Result<Value, String> {
        Ok(from_cel(&self.evaluate(variables)?.map_err(|error| error.to_string())?))
    }

    /// The outer error is one that no other variables would cure.
    fn evaluate(&self, variables: &Value) -> Result<cel::ResolveResult, String> {
        let program = self.program()?;
        if program.depth <= SHALLOW {
            return program.run(variables);
        }
        on_a_deep_stack(|| program.run(variables)).unwrap_or_else(|| Err("no thread could evaluate it".into()))
    }

    fn program(&self) -> Result<&Program, String> {
        self.program.get_or_init(|| compile(&self.source)).as_ref().map_err(String::clone)
    }
}

impl Program {
    fn run(&self, variables: &Value) -> Result<cel::ResolveResult, String> {
        let variables: Vec<_> =
            variables.as_object().into_iter().flatten().map(|(name, value)| (name, to_cel(value))).collect();
        let mut context = Context::with_env(ENVIRONMENT.clone());
        let meter = Meter::attach(&mut context, variables.iter().map(|(_, value)| value));
        for (name, value) in variables {
            context.add_variable_from_value(name, value);
        }
        let result = context.resolve(&self.tree);
        meter.check().map(|()| result)
    }
}

fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(DEEP_STACK).spawn_scoped(scope, work).ok()?.join().ok()
    })
}

fn compile(source: &str) -> Result<Program, String> {
    if source.len() > LONGEST {
        return Err(format!("a CEL expression is longer than the limit of {LONGEST} characters"));
    }
    let parse = || {
        let program = ENVIRONMENT.compile(source).map_err(|all| all.errors.first().map(|first| first.msg.clone()))?;
        let mut tree = program.expression().clone();
        let depth = meter::install(&mut tree);
        Ok::<_, Option<String>>(Program { tree, depth })
    };
    on_a_deep_stack(parse).unwrap_or(Err(None)).map_err(|why| {
        format!(
            "`{source}` is not valid CEL: {}",
            why.unwrap_or_default().replace('\u{a0}', "a no-break space (U+00A0)")
        )
    })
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn value(source: &str) -> Result<Value, String> {
        Expression::from(source.to_owned()).value(&json!({"list": (0..1000).collect::<Value>(), "map": {"a": "b"}}))
    }

    #[test]
    fn metering_changes_no_value() {
        assert_eq!(
            value("list.filter(n, n < 3).map(n, [n + 1, map.a + 'c'])"),
            Ok(json!([[1, "bc"], [2, "bc"], [3, "bc"]]))
        );
        assert_eq!(value("map.all(key, key == 'a') && list.exists_one(n, n == 7) && !has(map.z)"), Ok(json!(true)));
        assert_eq!(value("map.?z.orValue([]).map(item, [item.?a]) == [] && [map.?a][0].hasValue()"), Ok(json!(true)));
    }

    #[test]
    fn work_past_the_limit_is_an_error() {
        let nested = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(12) + "true" + &")".repeat(12);
        assert!(Expression::from(nested.clone()).check().unwrap_err().contains("limit"));
        let doubling = format!("size(['text']{}) > 0", ".map(t, t + t)".repeat(40));
        for source in [&nested, &doubling, "list.all(a, list.all(b, list.all(c, true))) || true"] {
            assert!(value(source).unwrap_err().contains("limit"), "{source}");
        }
    }

    #[test]
    fn every_depth_gives_its_value_or_names_the_limit() {
        let shapes: [fn(usize) -> String; 5] = [
            |n| format!("{}true{}", "[1].all(n, ".repeat(n), ")".repeat(n)),
            |n| format!("{}true{} != []", "[1].map(n, true, ".repeat(n), ")".repeat(n)),
            |n| format!("[1]{} == [1]", ".map(n, n)".repeat(n)),
            |n| format!("{}1{}{} != []", "[".repeat(n), " + 1".repeat(n), "]".repeat(n)),
            |n| format!("{}[1]{}{} != []", "[".repeat(n), ".map(n, n)".repeat(n), "]".repeat(n)),
        ];
        for shape in shapes {
            for depth in (1..=SHALLOW).chain([45, 90]) {
                assert_eq!(value(&shape(depth)), Ok(json!(true)), "{}", shape(depth));
            }
            assert!(value(&shape(100)).unwrap_err().contains("limit"), "{}", shape(100));
        }
    }
}
