//! Resolves `import`, evaluating each module once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rhai::{Engine, EvalAltResult, Module, ModuleResolver, Position, Scope};

use super::{from_script_error, syntax, to_script_error};
use crate::run::{Run, locked};
use crate::{Error, Result};

thread_local! {
    /// The modules that this thread is in the middle of evaluating.
    static LOADING: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Imports {
    run: Arc<Run>,
    loaded: Mutex<HashMap<String, Arc<Module>>>,
}

impl Imports {
    pub fn new(run: Arc<Run>) -> Self {
        Self { run, loaded: Mutex::default() }
    }

    fn load(&self, engine: &Engine, importer: Option<&str>, path: &str) -> Result<Arc<Module>> {
        let source = self.run.sources.module(importer, path)?;
        if let Some(module) = locked(&self.loaded).get(&source.id) {
            return Ok(module.clone());
        }
        if LOADING.with_borrow(|loading| loading.contains(&source.id)) {
            return Err(Error::usage(format!("{} ends up importing itself", source.id)));
        }
        let ast = syntax::compile(&self.run, engine, &source)?;
        LOADING.with_borrow_mut(|loading| loading.push(source.id.clone()));
        let module = Module::eval_ast_as_new(Scope::new(), &ast, engine);
        LOADING.with_borrow_mut(Vec::pop);
        let module = module.map_err(|error| from_script_error(&self.run, *error))?;
        Ok(locked(&self.loaded).entry(source.id.clone()).or_insert(module.into()).clone())
    }
}

impl ModuleResolver for Imports {
    fn resolve(
        &self,
        engine: &Engine,
        _: Option<&str>,
        path: &str,
        position: Position,
    ) -> Result<Arc<Module>, Box<EvalAltResult>> {
        let here = self.run.atlas.locate(position);
        let importer = here.as_ref().map(|here| here.source.as_str());
        self.load(engine, importer, path).map_err(|error| to_script_error(error.at(here)))
    }
}
