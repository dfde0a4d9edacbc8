//! A host function's declaration.

use std::any::TypeId;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rhai::Dynamic;
use serde_json::Value;

use super::{Call, Kind, Refusal};
use crate::Result;

/// Takes one value for each parameter, `()` standing for one that was left out.
pub(super) type Body = Arc<dyn Fn(&Call, &Function, Vec<Dynamic>) -> Result<Dynamic> + Send + Sync>;

/// What is known of an argument's type without a value.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Its JSON Schema, built on demand.
    pub(crate) schema: fn() -> Value,
    /// Tries a literal from the syntax tree.
    pub(crate) refuses: fn(&Value) -> Option<Refusal>,
}

pub struct Parameter {
    pub name: &'static str,
    pub optional: bool,
    pub shape: Shape,
}

/// A function that playbooks can call.
pub struct Function {
    pub(crate) signature: &'static str,
    pub(crate) module: Option<&'static str>,
    pub(crate) receiver: Option<&'static str>,
    pub(crate) name: &'static str,
    /// A method's receiver comes first.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) gives: Kind,
    pub(super) doc: &'static str,
    pub(super) example: &'static str,
    pub(super) body: Body,
    pub(super) overrides: Vec<TypeId>,
}

impl Function {
    pub(super) fn new(signature: &'static str, shapes: Vec<Shape>, gives: Kind, body: Body) -> Self {
        let (path, list) = signature.trim_end_matches(')').split_once('(').unwrap_or((signature, ""));
        let split =
            |path: &'static str, by| path.split_once(by).map_or((None, path), |(left, right)| (Some(left), right));
        let (module, path) = split(path, "::");
        let (receiver, name) = split(path, ".");
        let names: Vec<_> = receiver.into_iter().chain(list.split(", ").filter(|name| !name.is_empty())).collect();
        debug_assert_eq!(names.len(), shapes.len(), "{signature} does not match its handler");
        let parameters = (names.into_iter().zip(shapes))
            .map(|(name, shape)| Parameter { name: name.trim_end_matches('?'), optional: name.ends_with('?'), shape })
            .collect();
        Self { signature, module, receiver, name, parameters, gives, doc: "", example: "", body, overrides: Vec::new() }
    }

    /// Says what it does, in Markdown.
    pub fn doc(&mut self, doc: &'static str) -> &mut Self {
        self.doc = doc;
        self
    }

    /// Shows it in use. A test checks that the example is a valid playbook.
    pub fn example(&mut self, example: &'static str) -> &mut Self {
        self.example = example;
        self
    }

    /// Its signature and example, for the test that checks them.
    pub fn sample(&self) -> (&'static str, &'static str) {
        (self.signature, self.example)
    }

    /// Takes the place of Rhai's own function of this name for a first argument of type `T`, which would win otherwise.
    pub(crate) fn overrides<T: 'static>(&mut self) -> &mut Self {
        self.overrides.push(TypeId::of::<T>());
        self
    }

    /// As a playbook writes it.
    pub(crate) fn path(&self) -> String {
        self.module.map_or_else(|| self.name.to_owned(), |module| format!("{module}::{}", self.name))
    }

    pub(crate) fn arities(&self) -> RangeInclusive<usize> {
        self.parameters.iter().filter(|parameter| !parameter.optional).count()..=self.parameters.len()
    }

    /// Lines `given` up with the parameters. The earlier of two optional parameters is filled first.
    pub(crate) fn align<T>(&self, given: Vec<T>) -> Vec<Option<T>> {
        let mut spare = given.len().saturating_sub(*self.arities().start());
        let mut given = given.into_iter();
        let mut next = |parameter: &Parameter| {
            if parameter.optional {
                spare = spare.checked_sub(1)?;
            }
            given.next()
        };
        self.parameters.iter().map(&mut next).collect()
    }
}
