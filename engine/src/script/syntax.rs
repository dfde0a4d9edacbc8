//! Reads Rhai's syntax tree.

use rhai::{AST, Engine, Expr};
use serde_json::Value;

use super::location;
use super::sources::Source;
use crate::{Error, Result};

pub(super) fn compile(engine: &Engine, source: &Source) -> Result<AST> {
    // Commenting a `#!` line out keeps the line numbers.
    let text = source.text.strip_prefix("#!").map_or_else(|| source.text.clone(), |rest| format!("//{rest}"));
    let mut ast = engine
        .compile(text)
        .map_err(|error| Error::usage(error.err_type()).at(location(Some(&source.id), error.position())))?;
    ast.set_source(source.id.as_str());
    Ok(ast)
}

/// The value of an expression that is made of literals alone.
pub(super) fn literal(expression: &Expr) -> Option<Value> {
    match expression {
        Expr::Array(items, _) => items.iter().map(literal).collect(),
        Expr::Map(map, _) => map.0.iter().map(|(key, item)| Some((key.name.to_string(), literal(item)?))).collect(),
        Expr::Unit(_) => Some(Value::Null),
        Expr::BoolConstant(value, _) => Some((*value).into()),
        Expr::IntegerConstant(value, _) => Some((*value).into()),
        Expr::FloatConstant(value, _) => Some((**value).into()),
        Expr::CharConstant(value, _) => Some(value.to_string().into()),
        Expr::StringConstant(text, _) => Some(text.as_str().into()),
        _ => None,
    }
}
