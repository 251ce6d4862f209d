//! Bounds the work of one evaluation. Two thousand characters of CEL can loop for years, or fill the memory.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr, IdedEntryExpr, operators},
};

/// No expression can name it, since it is no identifier.
const CHARGE: &str = "@charge";
const STEPS: usize = 200_000;
/// And so many more for each value that it is given to read.
const STEPS_FOR_EACH_VALUE: usize = 20;
const BYTES_IN_A_STEP: usize = 64;

/// Makes `expression` pay for what it loops over, and for what it builds. Returns how deep it was nested.
pub(super) fn install(expression: &mut IdedExpr) -> usize {
    let below = parts(expression).into_iter().map(install).max().unwrap_or_default();
    match &mut expression.expr {
        Expr::Comprehension(each) => charge_for(&mut each.iter_range),
        Expr::List(list) => {
            for item in list.elements.iter_mut().filter(|item| !matches!(item.expr, Expr::Literal(_))) {
                charge_for(item);
            }
        }
        Expr::Call(call) => {
            // A loop's own result grows by items that have been paid for.
            let accumulates =
                matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
            if call.func_name == operators::ADD && !accumulates {
                charge_for(expression);
            }
        }
        _ => {}
    }
    below + 1
}

fn parts(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    fn of_entry(entry: &mut IdedEntryExpr) -> Vec<&mut IdedExpr> {
        match &mut entry.expr {
            EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
            EntryExpr::StructField(field) => vec![&mut field.value],
        }
    }
    match &mut expression.expr {
        Expr::Comprehension(each) => vec![&mut each.iter_range, &mut each.loop_step, &mut each.result],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Call(call) => call.target.iter_mut().map(Box::as_mut).chain(&mut call.args).collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Map(map) => map.entries.iter_mut().flat_map(of_entry).collect(),
        Expr::Struct(fields) => fields.entries.iter_mut().flat_map(of_entry).collect(),
        _ => Vec::new(),
    }
}

fn charge_for(expression: &mut IdedExpr) {
    let inner = IdedExpr { id: expression.id, expr: std::mem::take(&mut expression.expr) };
    expression.expr = Expr::Call(CallExpr { func_name: CHARGE.into(), target: None, args: vec![inner] });
}

/// The steps that one evaluation has taken.
pub(super) struct Meter {
    used: Arc<AtomicUsize>,
    limit: usize,
}

impl Meter {
    pub fn attach<'a>(context: &mut Context, variables: impl Iterator<Item = &'a Value>) -> Self {
        let (used, limit) =
            (Arc::new(AtomicUsize::new(0)), STEPS + STEPS_FOR_EACH_VALUE * variables.map(steps).sum::<usize>());
        let counter = used.clone();
        let charge = move |value: Value| {
            let is_within = counter.load(Relaxed) <= limit && counter.fetch_add(steps(&value), Relaxed) <= limit;
            if is_within { Ok(value) } else { Err(ExecutionError::function_error(CHARGE, "past the limit")) }
        };
        // It cannot fail: no other function has the name.
        let _ = context.add_function(CHARGE, charge);
        Self { used, limit }
    }

    /// `||` and `exists` swallow errors, so the result of an evaluation does not tell.
    pub fn check(&self) -> Result<(), String> {
        let is_within = self.used.load(Relaxed) <= self.limit;
        if is_within { Ok(()) } else { Err(format!("it takes more than the limit of {} steps", self.limit)) }
    }
}

fn steps(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_IN_A_STEP,
        Value::Bytes(bytes) => bytes.len() / BYTES_IN_A_STEP,
        Value::List(items) => items.iter().map(steps).sum(),
        Value::Map(map) => map.map.values().map(steps).sum(),
        _ => 0,
    }
}
