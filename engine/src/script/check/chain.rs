//! Reads two things that Rhai's parser leaves in a roundabout form: `a.b[c].d()`, and closures.

use rhai::{ASTFlags, Expr, FnCallExpr, FnPtr, Ident, Position, Stmt};

use crate::script::syntax;

pub(super) enum Link<'a> {
    Property(&'a str, Position),
    Method(&'a FnCallExpr, Position),
    Index(&'a Expr),
}

/// What a chain starts from, and its links from left to right.
pub(super) fn links(expression: &Expr) -> (&Expr, Vec<Link<'_>>) {
    let (Expr::Dot(first, ..) | Expr::Index(first, ..)) = expression else { return (expression, Vec::new()) };
    let (start, mut found) = links(&first.lhs);
    // The tree leans right: each node says how the leftmost leaf of its right side is joined on.
    let mut node = expression;
    while let Expr::Dot(sides, flags, _) | Expr::Index(sides, flags, _) = node {
        let is_index = matches!(node, Expr::Index(..));
        let (leaf, goes_on) = match &sides.rhs {
            Expr::Dot(next, ..) | Expr::Index(next, ..) if !(is_index && flags.contains(ASTFlags::BREAK)) => {
                (&next.lhs, true)
            }
            last => (last, false),
        };
        found.push(match leaf {
            Expr::Property(names, at) if !is_index => Link::Property(&names.2, *at),
            Expr::MethodCall(call, at) if !is_index => Link::Method(call, *at),
            index => Link::Index(index),
        });
        if !goes_on {
            break;
        }
        node = &sides.rhs;
    }
    (start, found)
}

/// The variable that an expression is, or is a part of.
pub(super) fn root(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Dot(sides, ..) | Expr::Index(sides, ..) => root(&sides.lhs),
        Expr::Variable(variable, ..) if variable.2.is_empty() => Some(&variable.1),
        _ => None,
    }
}

pub(super) struct Closure<'a> {
    /// That of the function which holds its body.
    pub name: String,
    pub captured: Vec<&'a Ident>,
    pub at: Position,
}

/// A closure is a pointer to a function. If it captures, that is inside `{ share a, b; curry(pointer, a, b) }`.
pub(super) fn closure(expression: &Expr) -> Option<Closure<'_>> {
    match expression {
        Expr::DynamicConstant(value, at) => {
            let name = value.read_lock::<FnPtr>()?.fn_name().to_owned();
            name.starts_with(syntax::CLOSURE).then(|| Closure { name, captured: Vec::new(), at: *at })
        }
        Expr::Stmt(block) => {
            let [Stmt::Share(shared), Stmt::Expr(curried)] = block.statements() else { return None };
            let Expr::FnCall(curry, _) = &**curried else { return None };
            Some(Closure { captured: shared.iter().map(|(name, _)| name).collect(), ..closure(curry.args.first()?)? })
        }
        _ => None,
    }
}
