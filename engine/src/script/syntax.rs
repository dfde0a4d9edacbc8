//! Reads Rhai's syntax tree.

use rhai::{AST, ASTNode, Engine, Expr, Position, Stmt};
use serde_json::Value;

use super::slips;
use super::sources::Source;
use crate::Result;
use crate::run::Run;

/// Called first in every `catch` block. Rhai has no other way to tell that a failure was caught.
pub(super) const ON_CATCH: &str = "hl_on_catch";
/// How the name of the function that holds a closure's body begins.
pub(super) const CLOSURE: &str = "anon$";

pub(super) fn compile(run: &Run, engine: &Engine, source: &Source) -> Result<AST> {
    let parse = |text: &str| {
        engine.compile(text).map_err(|error| slips::explain(&error, run.atlas.locate(error.position()), &source.text))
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

/// Visits every node, in functions and closures too.
pub(super) fn walk(ast: &AST, visit: &mut dyn FnMut(&ASTNode)) {
    fn last(path: &[ASTNode], visit: &mut dyn FnMut(&ASTNode)) -> bool {
        path.last().into_iter().for_each(&mut *visit);
        match path.last() {
            // Rhai's own walk leaves this out.
            Some(ASTNode::Stmt(Stmt::BreakLoop(Some(value), ..))) => {
                value.walk(&mut Vec::new(), &mut |path: &[ASTNode]| last(path, visit))
            }
            _ => true,
        }
    }
    ast.walk(&mut |path: &[ASTNode]| last(path, visit));
}

/// Where their opening braces are, in order.
fn catch_blocks(ast: &AST) -> Vec<Position> {
    let mut blocks = Vec::new();
    walk(ast, &mut |node| {
        if let ASTNode::Stmt(Stmt::TryCatch(parts, _)) = node {
            blocks.push(parts.branch.position());
        }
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
