//! Reads Rhai's syntax tree.

use std::collections::HashSet;

use rhai::{AST, ASTNode, Engine, Expr, Position, Stmt};
use serde_json::Value;

use super::sources::Source;
use crate::run::Run;
use crate::{Error, Result};

/// Called first in every `catch` block. Rhai has no other way to tell that a failure was caught.
pub(super) const ON_CATCH: &str = "hl_on_catch";

pub(super) fn compile(run: &Run, engine: &Engine, source: &Source) -> Result<AST> {
    let parse = |text: &str| {
        engine.compile(text).map_err(|error| Error::usage(error.err_type()).at(run.atlas.locate(error.position())))
    };
    // Commenting a `#!` line out keeps the line numbers.
    let text = source.text.strip_prefix("#!").map_or_else(|| source.text.clone(), |rest| format!("//{rest}"));
    let text = "\n".repeat(run.atlas.offset(source)?) + text.as_str();
    let mut ast = parse(&text)?;
    let blocks = catch_blocks(&ast);
    if !blocks.is_empty() {
        let call = format!("{ON_CATCH}();");
        run.atlas.inserted(source, &blocks, call.len());
        ast = parse(&insert(&text, &blocks, &call))?;
    }
    ast.set_source(source.id.as_str());
    Ok(ast)
}

/// Where their opening braces are, in order.
fn catch_blocks(ast: &AST) -> Vec<Position> {
    let mut blocks = Vec::new();
    ast.walk(&mut |path: &[ASTNode]| {
        if let Some(ASTNode::Stmt(Stmt::TryCatch(parts, _))) = path.last() {
            blocks.push(parts.branch.position());
        }
        true
    });
    blocks.sort();
    blocks.dedup();
    blocks
}

fn insert(text: &str, braces: &[Position], call: &str) -> String {
    let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
    for (line, column) in braces.iter().rev().filter_map(|brace| brace.line().zip(brace.position())) {
        if let Some(line) = lines.get_mut(line - 1)
            && let Some((index, '{')) = line.char_indices().nth(column - 1)
        {
            line.insert_str(index + 1, call);
        }
    }
    lines.join("\n")
}

/// Where a closure names a variable that is a function's name too. Rhai does not capture it, and gives the function.
pub(super) fn missed_captures(ast: &AST) -> Vec<(String, Position)> {
    let mut ambiguous = variables(ast);
    ambiguous.retain(|name| ast.iter_functions().any(|function| function.name == name));
    let mut missed = Vec::new();
    for closure in ast.iter_functions().filter(|function| !ambiguous.is_empty() && function.name.starts_with("anon$")) {
        // `clone_functions_only_filtered` ignores its filter.
        let mut alone = ast.clone_functions_only();
        alone.retain_functions(|_, _, name, _| name == closure.name);
        let own = variables(&alone);
        alone.walk(&mut |path: &[ASTNode]| {
            if let Some(ASTNode::Expr(Expr::Variable(variable, _, position))) = path.last()
                && let (_, name, module, _) = &**variable
                && module.is_empty()
                && ambiguous.contains(name.as_str())
                && !own.contains(name.as_str())
            {
                missed.push((name.to_string(), *position));
            }
            true
        });
    }
    missed
}

/// The names of all arguments and variables. What a closure captures is among its arguments.
fn variables(ast: &AST) -> HashSet<String> {
    let mut names: HashSet<String> = ast.iter_functions().flat_map(|it| it.params).map(str::to_owned).collect();
    ast.walk(&mut |path: &[ASTNode]| {
        match path.last() {
            Some(ASTNode::Stmt(Stmt::Var(parts, ..))) => names.extend([parts.0.name.to_string()]),
            Some(ASTNode::Stmt(Stmt::For(parts, _))) => {
                names.extend(parts.1.iter().chain([&parts.0]).map(|variable| variable.name.to_string()));
            }
            _ => {}
        }
        true
    });
    names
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
