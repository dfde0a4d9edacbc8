//! Checks `value.name`.

use rhai::Position;

use super::sketch::{Entry, Form};
use super::walker::{Walker, in_place};
use super::{natives, offer};
use crate::Error;

impl Walker<'_> {
    pub fn field(&mut self, owner: &Form, name: &str, at: Position) -> Form {
        if let Form::Map(entries) = owner {
            return self.key(entries, name, at);
        }
        let library = &self.run.library;
        let (Some(id), Some(described)) = (owner.type_id(), owner.describe(library)) else { return Form::Unknown };
        let fields = library.object_type(id).map(|object| object.fields.as_slice()).unwrap_or_default();
        if let Some(field) = fields.iter().find(|field| field.name == name) {
            return Form::of(library, &field.gives);
        }
        if natives::properties(id).all(|property| property != name) {
            let error = Error::usage(format!("{described} has no field `{name}`"));
            let names = fields.iter().map(|field| field.name).chain(natives::properties(id).filter(|it| *it != "tag"));
            let error = match owner {
                Form::Nothing(function) => error.hint(in_place(function)),
                _ if self.has_method(owner, name) => error.hint(format!("it is a method, so call it: `.{name}(...)`")),
                _ if self.has_field(&owner.item(), name) => error.hint(format!("write `.map(|item| item.{name})`")),
                _ => offer(error, name, "its fields are", names),
            };
            self.report(at, error);
        }
        Form::Unknown
    }

    pub fn has_field(&self, owner: &Form, name: &str) -> bool {
        let object = owner.type_id().and_then(|id| self.run.library.object_type(id));
        object.is_some_and(|object| object.fields.iter().any(|field| field.name == name))
    }

    /// A playbook may allow for a missing key, so only a slip for one that is there counts.
    fn key(&mut self, entries: &[Entry], name: &str, at: Position) -> Form {
        if let Some(entry) = entries.iter().find(|entry| entry.key == name) {
            return entry.value.form.clone();
        }
        if let Some(meant) = crate::nearest(name, entries.iter().map(|entry| entry.key.as_str()))
            && name.len() > 2
            && !self.in_try
            && !self.survey.has_string(name)
        {
            self.report(
                at,
                Error::usage(format!("the map has no key `{name}`")).hint(format!("did you mean `{meant}`?")),
            );
        }
        Form::Unknown
    }
}
