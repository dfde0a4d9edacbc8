//! Compiles a playbook and all that it imports.

use std::collections::HashMap;
use std::sync::Arc;

use rhai::{AST, ASTFlags, ASTNode, Engine, Expr, FnAccess, ImmutableString, Module, ScriptFuncDef, Stmt};

use crate::run::Run;
use crate::script::sources::Source;
use crate::script::syntax;
use crate::{Error, Result};

pub(super) struct File {
    pub source: Arc<Source>,
    pub ast: AST,
    pub functions: Vec<Definition>,
    pub closures: HashMap<ImmutableString, Definition>,
    /// Each alias with the index of its file, unless that could not be loaded.
    pub imports: Vec<(ImmutableString, Option<usize>)>,
}

pub(super) struct Definition {
    pub name: ImmutableString,
    /// A closure's begin with what it captures.
    pub parameters: Vec<ImmutableString>,
    pub is_private: bool,
    pub body: Vec<Stmt>,
}

impl Definition {
    fn new(function: &Arc<ScriptFuncDef>) -> Self {
        // Rhai keeps the type of a function's body to itself, but will walk through it.
        let mut alone = Module::new();
        alone.set_script_fn(function.clone());
        let mut body = Vec::new();
        AST::new_from_module(alone).walk(&mut |path: &[ASTNode]| {
            if let [ASTNode::Stmt(statement)] = path {
                body.push((*statement).clone());
            }
            true
        });
        let is_private = function.access == FnAccess::Private;
        Self { name: function.name.clone(), parameters: function.params.to_vec(), is_private, body }
    }

    pub fn signature(&self) -> String {
        let parameters: Vec<&str> = self.parameters.iter().map(ImmutableString::as_str).collect();
        format!("{}({})", self.name, parameters.join(", "))
    }
}

impl File {
    /// The variables at the top level that have this flag.
    pub fn variables(&self, flag: ASTFlags) -> impl Iterator<Item = &str> {
        self.ast.statements().iter().filter_map(move |statement| match statement {
            Stmt::Var(parts, flags, _) if flags.contains(flag) => Some(parts.0.name.as_str()),
            Stmt::Export(names, _) if flag == ASTFlags::EXPORTED => {
                Some(if names.1.name.is_empty() { names.0.name.as_str() } else { names.1.name.as_str() })
            }
            _ => None,
        })
    }
}

/// The playbook comes first. What is wrong with a module goes to `mistakes`.
pub(super) fn load(run: &Run, engine: &Engine, playbook: Arc<Source>, mistakes: &mut Vec<Error>) -> Result<Vec<File>> {
    let mut loader = Loader { run, engine, files: Vec::new(), mistakes };
    loader.file(playbook, &[])?;
    Ok(loader.files)
}

/// The indexes of a file and of all that import it, directly or not.
pub(super) fn with_importers(files: &[File], index: usize) -> Vec<usize> {
    let mut found = vec![index];
    let imports =
        |file: &File, found: &[usize]| file.imports.iter().filter_map(|it| it.1).any(|it| found.contains(&it));
    while let Some(next) = (0..files.len()).find(|it| !found.contains(it) && imports(&files[*it], &found)) {
        found.push(next);
    }
    found
}

struct Loader<'a> {
    run: &'a Run,
    engine: &'a Engine,
    files: Vec<File>,
    mistakes: &'a mut Vec<Error>,
}

impl Loader<'_> {
    /// `waiting` are the files that cannot finish loading before this one has.
    fn file(&mut self, source: Arc<Source>, waiting: &[usize]) -> Result<usize> {
        let ast = syntax::compile(self.run, self.engine, &source)?;
        let mut imports = Vec::new();
        syntax::walk(&ast, &mut |node| {
            if let ASTNode::Stmt(Stmt::Import(import, at)) = node {
                imports.push((import.0.clone(), import.1.name.clone(), *at));
            }
        });
        let (closures, functions): (Vec<_>, _) =
            ast.iter_fn_def().map(Definition::new).partition(|function| function.name.starts_with(syntax::CLOSURE));
        let closures = closures.into_iter().map(|closure| (closure.name.clone(), closure)).collect();
        let index = self.files.len();
        self.files.push(File { source, ast, functions, closures, imports: Vec::new() });
        self.files[index].functions.sort_by_key(Definition::signature);

        for (path, alias, at) in imports {
            let is_at_top = self.files[index].ast.statements().iter().any(|statement| statement.position() == at);
            let waiting = if is_at_top { [waiting, &[index]].concat() } else { Vec::new() };
            let module = self.import(index, &path, &alias, &waiting);
            self.files[index].imports.push((alias, module.as_ref().ok().copied()));
            self.mistakes.extend(module.err().map(|error| error.at(self.run.atlas.locate(at))));
        }
        Ok(index)
    }

    fn import(&mut self, importer: usize, path: &Expr, alias: &str, waiting: &[usize]) -> Result<usize> {
        if self.run.library.functions().iter().any(|function| function.module == Some(alias)) {
            return Err(Error::usage(format!("`as {alias}` would hide hl's own `{alias}::` functions"))
                .hint("choose another name"));
        }
        let Expr::StringConstant(path, _) = path else {
            return Err(Error::usage("an import's path must be written out, so that it can be checked before the run"));
        };
        let module = self.run.sources.module(Some(&self.files[importer].source.id), path)?;
        match self.files.iter().position(|file| file.source.id == module.id) {
            Some(index) if waiting.contains(&index) => {
                Err(Error::usage(format!("{} ends up importing itself", module.id)))
            }
            Some(index) => Ok(index),
            None => self.file(module, waiting),
        }
    }
}
