//! Resolves the names of variables and modules.

use rhai::{ASTFlags, Expr, Namespace, Position};

use super::files::File;
use super::sketch::Form;
use super::walker::Walker;
use super::{chain, offer, suggest};
use crate::Error;
use crate::script::RETURN_A_VALUE;

/// What `a::b::` stands for.
pub(super) enum Modules<'a> {
    Host,
    /// Several, where an alias is used for more than one.
    Files(Vec<&'a File>),
    /// It is missing or does not parse, and that has been reported.
    Broken,
}

impl<'a> Walker<'a> {
    /// The files whose functions and imports are in reach. In Rhai those of every caller are, and a closure that is
    /// handed on could have any caller.
    pub fn in_reach(&self) -> Vec<&'a File> {
        match self.frames.iter().all(|frame| frame.is_prompt) {
            true => self.lineage.iter().map(|index| &self.files[*index]).collect(),
            false => self.files.iter().collect(),
        }
    }

    pub fn variable(&mut self, name: &str, at: Position) -> Form {
        let found = self.scope.iter().rposition(|(declared, _)| declared == name);
        let crossed = || self.frames.iter().filter(|frame| found.is_none_or(|index| index < frame.outside));
        let is_captured = |frame: &super::walker::Frame| frame.captured.iter().any(|captured| captured == name);
        let is_function = self.in_reach().iter().flat_map(|file| &file.functions).any(|it| it.name == name);
        let mistake = match found {
            Some(_) if is_function && !crossed().all(is_captured) => {
                Error::usage(format!("in a closure, `{name}` means the function of that name and not the variable"))
                    .hint("rename one of them")
            }
            Some(index) => return self.scope[index].1.clone(),
            None if self.survey.is_probed(name) || (self.survey.lends_scope && self.may_borrow_scope()) => {
                return Form::Unknown;
            }
            None if is_function && crossed().any(is_captured) => {
                Error::usage(format!("a closure cannot name the function `{name}` before it is defined"))
                    .hint(format!("move `fn {name}` up, or write `Fn(\"{name}\")`"))
            }
            None if is_function => return Form::Unknown,
            None if self.module_names().contains(&name) => {
                let error = Error::usage(format!("`{name}` is a module, not a variable"));
                self.report(at, error.hint(format!("write `{name}::` in front of its functions")));
                return Form::Mistaken;
            }
            None => self.undefined(name),
        };
        self.report(at, mistake);
        Form::Unknown
    }

    fn may_borrow_scope(&self) -> bool {
        self.in_function || !self.frames.is_empty()
    }

    fn undefined(&self, name: &str) -> Error {
        let error = Error::usage(format!("there is no variable `{name}`"));
        let is_at_top = |flag| self.file().variables(flag).any(|declared| declared == name);
        match (self.in_function, is_at_top(ASTFlags::CONSTANT), is_at_top(ASTFlags::empty())) {
            (true, true, _) => error.hint(format!("in a `fn`, write `global::{name}`")),
            (true, _, true) => error.hint("a `fn` sees only its own arguments; pass it as one"),
            (false, _, true) => error.hint("it is defined further down"),
            _ if matches!(name, "True" | "False") => suggest(error, name, ["true", "false"]),
            _ => suggest(error, name, self.scope.iter().map(|(declared, _)| declared.as_str()))
                .hint(format!("define it with `let {name} = ...;` in this block or one around it, or quote it")),
        }
    }

    /// A parallel branch has read-only copies of what it captures.
    pub fn refuse_change_in_branch(&mut self, target: &Expr) {
        let Some(name) = chain::root(target) else { return };
        let found = self.scope.iter().rposition(|(declared, _)| declared == name);
        if found.is_some_and(|index| self.frames.iter().any(|frame| frame.is_branch && index < frame.outside)) {
            let error = Error::usage(format!("`{name}` belongs to the code around this branch"));
            self.report(target.start_position(), error.hint(RETURN_A_VALUE));
        }
    }

    fn module_names(&self) -> Vec<&'a str> {
        let own = self.file().imports.iter().map(|(alias, _)| alias.as_str());
        own.chain(self.run.library.functions().iter().filter_map(|function| function.module)).collect()
    }

    pub fn modules(&mut self, namespace: &Namespace) -> Modules<'a> {
        let is_host = |name: &str| self.run.library.functions().iter().any(|function| function.module == Some(name));
        let mut files = self.in_reach();
        for (depth, part) in namespace.path.iter().enumerate() {
            let imports = || files.iter().flat_map(|file| &file.imports);
            let found =
                imports().filter(|(alias, _)| *alias == part.name).map(|(_, index)| Some(&self.files[(*index)?]));
            let Some(found) = found.collect::<Option<Vec<_>>>() else { return Modules::Broken };
            if found.is_empty() && namespace.path.len() == 1 && is_host(&part.name) {
                return Modules::Host;
            }
            if found.is_empty() {
                let error = Error::usage(format!("there is no module `{}`", part.name));
                let error = match depth {
                    0 => self.unimported(error, &part.name),
                    _ => suggest(error, &part.name, imports().map(|(alias, _)| alias.as_str())),
                };
                self.report(part.pos, error);
                return Modules::Broken;
            }
            files = found;
        }
        Modules::Files(files)
    }

    fn unimported(&self, error: Error, name: &str) -> Error {
        let path = format!("lib/{name}");
        match self.run.sources.module(Some(&self.file().source.id), &path) {
            Ok(_) => error.hint(format!("add `import \"{path}\" as {name};`")),
            Err(_) if self.scope.iter().any(|(declared, _)| declared == name) => {
                error.hint(format!("it is a variable, so write `{name}.` in front of its methods"))
            }
            Err(_) => offer(error, name, "the modules are", self.module_names()),
        }
    }

    /// Checks `module::NAME`.
    pub fn constant(&mut self, namespace: &Namespace, name: &str, at: Position) {
        let is_imported = self.files.iter().flat_map(|file| &file.imports).any(|(alias, _)| alias == "global");
        let is_global = namespace.path.len() == 1 && namespace.root() == "global" && !is_imported;
        let (modules, flag) = match is_global {
            true => (Modules::Files(self.in_reach()), ASTFlags::CONSTANT),
            false => (self.modules(namespace), ASTFlags::EXPORTED),
        };
        let error = Error::usage(format!("there is no constant `{namespace}::{name}`"));
        let files = match modules {
            Modules::Broken => return,
            Modules::Host => return self.report(at, error.hint("a function is called with `()`")),
            Modules::Files(files) => files,
        };
        let names = |flag| files.iter().flat_map(move |file| file.variables(flag));
        if names(flag).all(|declared| declared != name) {
            let error = match names(ASTFlags::empty()).any(|declared| declared == name) {
                true => error.hint(if is_global { "declare it with `const`" } else { "declare it with `export`" }),
                false => offer(error, name, "there are", names(flag)),
            };
            self.report(at, error);
        }
    }
}
