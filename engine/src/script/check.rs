//! Finds mistakes in a playbook and its modules before anything runs. It only reports what is certain.

use std::collections::HashSet;

use rhai::{AST, ASTNode, Engine, Expr, FnCallExpr, Position, Stmt};
use serde_json::Value;

use super::sources::Source;
use super::syntax;
use crate::run::Run;
use crate::variables::Parameter;
use crate::{Error, Function, Result};

pub(super) struct Program {
    pub ast: AST,
    pub parameters: Vec<Parameter>,
    /// It has a call of `stack` somewhere.
    pub names_stack: bool,
}

pub(super) fn program(run: &Run, engine: &Engine, playbook: &Source) -> Result<Program> {
    let mut checker =
        Checker { run, engine, seen: HashSet::new(), parameters: Vec::new(), names_stack: false, errors: Vec::new() };
    let ast = checker.file(playbook)?;
    let place = |error: &Error| error.0.trace.last().map(|at| (at.source.clone(), at.line, at.column));
    checker.errors.sort_by_key(place);
    checker.errors.dedup_by_key(|error| (place(error), error.to_string()));
    Error::all(checker.errors).map(|()| Program {
        ast,
        parameters: checker.parameters,
        names_stack: checker.names_stack,
    })
}

struct Checker<'a> {
    run: &'a Run,
    engine: &'a Engine,
    seen: HashSet<String>,
    parameters: Vec<Parameter>,
    names_stack: bool,
    errors: Vec<Error>,
}

impl Checker<'_> {
    fn file(&mut self, source: &Source) -> Result<AST> {
        self.seen.insert(source.id.clone());
        let ast = syntax::compile(self.run, self.engine, source)?;
        let own: HashSet<&str> = ast.iter_functions().map(|function| function.name).collect();
        let mut visit = |path: &[ASTNode]| {
            let (result, position) = match path.last() {
                Some(ASTNode::Stmt(Stmt::Import(import, at))) => (self.import(source, &import.0, &import.1.name), *at),
                Some(ASTNode::Stmt(Stmt::FnCall(call, at)) | ASTNode::Expr(Expr::FnCall(call, at)))
                    if !(call.namespace.is_empty() && own.contains(call.name.as_str())) =>
                {
                    (self.call(source, call, *at), *at)
                }
                _ => return true,
            };
            self.errors.extend(result.err().map(|error| error.at(self.run.atlas.locate(position))));
            true
        };
        ast.walk(&mut visit);
        self.errors.extend(syntax::missed_captures(&ast).into_iter().map(|(name, position)| {
            Error::usage(format!("in a closure, `{name}` means the function of that name and not the variable"))
                .hint("rename one of them")
                .at(self.run.atlas.locate(position))
        }));
        Ok(ast)
    }

    fn import(&mut self, importer: &Source, path: &Expr, alias: &str) -> Result<()> {
        if self.run.library.functions().iter().any(|function| function.module == Some(alias)) {
            return Err(Error::usage(format!("`as {alias}` would hide hl's own `{alias}::` functions"))
                .hint("choose another name"));
        }
        let Some(Value::String(path)) = syntax::literal(path) else {
            return Err(Error::usage("an import's path must be written out, so that it can be checked before the run"));
        };
        let module = self.run.sources.module(Some(&importer.id), &path)?;
        if self.seen.contains(&module.id) { Ok(()) } else { self.file(&module).map(drop) }
    }

    fn call(&mut self, source: &Source, call: &FnCallExpr, position: Position) -> Result<()> {
        let module = (!call.namespace.is_empty()).then(|| call.namespace.root());
        let functions = self.run.library.functions().iter();
        let peers: Vec<&Function> = functions.filter(|it| it.module == module && it.receiver.is_none()).collect();
        let Some(function) = peers.iter().find(|function| function.name == call.name) else {
            return match module {
                Some(module) if !peers.is_empty() => {
                    Err(Error::usage(format!("there is no function `{module}::{}`", call.name))
                        .suggest(&call.name, peers.iter().map(|function| function.name)))
                }
                _ => Ok(()),
            };
        };
        if !function.arities().contains(&call.args.len()) {
            return Err(Error::usage(format!("wrong number of arguments for `{}`", function.path()))
                .hint(format!("it is called as {}", function.signature)));
        }
        for (parameter, argument) in function.parameters.iter().zip(function.align(call.args.iter().collect())) {
            if let Some(value) = argument.and_then(syntax::literal) {
                (parameter.shape.accepts)(&value).map_err(|error| function.blame(parameter, error))?;
            }
        }
        match (module, function.name, call.args.first().and_then(syntax::literal)) {
            (None, "param", _) => self.parameter(call, position),
            (None, "stack", _) => {
                self.names_stack = true;
                Ok(())
            }
            (None, "template", Some(Value::String(name))) => {
                let template = self.run.sources.template(Some(&source.id), &name)?;
                crate::template::check(&template.id, &template.text)
            }
            _ => Ok(()),
        }
    }

    fn parameter(&mut self, call: &FnCallExpr, position: Position) -> Result<()> {
        let arguments: Option<Vec<Value>> = call.args.iter().map(syntax::literal).collect();
        let arguments = arguments.ok_or_else(|| {
            Error::usage("the arguments of `param` must be literals").hint("they are read before the playbook runs")
        })?;
        let parameter = Parameter::from_arguments(arguments, self.run.atlas.locate(position))?;
        match self.parameters.iter().find(|other| other.name == parameter.name) {
            Some(other) if !other.agrees_with(&parameter) => {
                Err(Error::usage(format!("`{}` is declared twice, in different ways", parameter.name)))
            }
            Some(_) => Ok(()),
            None => {
                self.parameters.push(parameter);
                Ok(())
            }
        }
    }
}
