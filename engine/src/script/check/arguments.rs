//! Holds a host function's arguments to its declaration.
//!
//! The schema leads the way through maps and arrays. Each literal that it reaches is tried alone on the real
//! deserialiser, so that one mistake does not hide the next, and a computed value beside it does not matter.

use rhai::Position;
use serde_json::{Value, json};

use super::sketch::{Entry, Form, Sketch, with_article};
use super::walker::in_place;
use crate::library::{Closure, Flaw, Parameter, Refusal, schema};
use crate::{Error, Function, Library};

pub(super) fn mistakes(library: &Library, function: &Function, arguments: &[Sketch]) -> Vec<(Position, Error)> {
    let mut all = Vec::new();
    for (parameter, argument) in function.parameters.iter().zip(function.align(arguments.iter().collect())) {
        let Some(argument) = argument.filter(|it| !matches!(it.form, Form::Unknown)) else { continue };
        let mut fitting = Fitting { library, parameter, path: Vec::new(), mistakes: Vec::new() };
        fitting.value(&(parameter.shape.schema)(), argument);
        all.extend(fitting.mistakes.into_iter().map(|(at, error)| (at, function.blame(parameter, error))));
    }
    all
}

enum Step {
    Key(String),
    Index(usize),
}

struct Fitting<'a> {
    library: &'a Library,
    parameter: &'a Parameter,
    /// From the argument to the value at hand.
    path: Vec<Step>,
    mistakes: Vec<(Position, Error)>,
}

impl Fitting<'_> {
    fn value(&mut self, schema: &Value, sketch: &Sketch) {
        let (schema, before) = (schema::unwrap(schema), self.mistakes.len());
        if schema["title"] == schema::CLOSURE {
            if !matches!(sketch.form, Form::Closure { .. }) && sketch.form.describe(self.library).is_some() {
                self.mistakes.push((sketch.at, Closure::expected()));
            }
            return;
        }
        match &sketch.form {
            Form::Map(entries) if schema["properties"].is_object() => {
                self.options(schema, entries);
                self.required(schema, entries, sketch.at);
            }
            Form::MapWith(entries) if schema["properties"].is_object() => self.options(schema, entries),
            Form::Map(entries) if schema["additionalProperties"].is_object() => {
                for Entry { key, value, .. } in entries {
                    self.inside(Step::Key(key.to_string()), &schema["additionalProperties"], value);
                }
            }
            Form::List(items) if schema["items"].is_object() => {
                items.iter().enumerate().for_each(|(index, it)| self.inside(Step::Index(index), &schema["items"], it));
            }
            _ => {}
        }
        if self.mistakes.len() == before {
            let mistake = match sketch.form.json() {
                Some(literal) => self.refusal(literal).map(|refusal| self.reindexed(refusal.error)),
                None => self.wrong_type(schema, &sketch.form),
            };
            self.mistakes.extend(mistake.map(|mistake| (sketch.at, mistake)));
        }
    }

    fn inside(&mut self, step: Step, schema: &Value, sketch: &Sketch) {
        self.path.push(step);
        self.value(schema, sketch);
        self.path.pop();
    }

    fn options(&mut self, schema: &Value, entries: &[Entry]) {
        let names = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        for Entry { key, at, value } in entries {
            if let Some(option) = schema["properties"].get(key.as_str()) {
                self.inside(Step::Key(key.to_string()), option, value);
            // The schema does not list an option's aliases.
            } else if self.refusal(json!({ key.as_str(): null })).is_some_and(|it| it.flaw == Flaw::UnknownKey) {
                let error = Error::usage(format!("there is no option `{}`", self.path_to(key)));
                let error = super::suggest(error, key, names());
                self.mistakes
                    .push((*at, error.hint(format!("the options are {}", Vec::from_iter(names()).join(", ")))));
            }
        }
    }

    fn required(&mut self, schema: &Value, entries: &[Entry], at: Position) {
        // A key that is not in the schema may be a missing one's alias, or a slip for it.
        let has_stranger = entries.iter().any(|entry| schema["properties"].get(entry.key.as_str()).is_none());
        if has_stranger || self.refusal(json!({})).is_none() {
            return;
        }
        for name in schema::required(schema) {
            if entries.iter().all(|entry| entry.key != name) {
                self.mistakes.push((at, Error::usage(format!("missing option `{}`", self.path_to(name)))));
            }
        }
    }

    /// For a value of which only the type is known.
    fn wrong_type(&self, schema: &Value, form: &Form) -> Option<Error> {
        let found = form.describe(self.library)?;
        let object = |schema: &Value| {
            let title = &schema::unwrap(schema)["title"];
            self.library.object_types().into_iter().find(|object| *title == object.name).map(|object| object.name)
        };
        let mismatch = |found: &str, wanted: &str| {
            let place =
                if self.path.is_empty() { String::new() } else { format!("`{}`: ", self.spelled(|index| index)) };
            Error::usage(format!("{place}found {found}, expected {wanted}"))
        };
        if let (Form::Array(item), Some(wanted)) = (form, object(&schema["items"])) {
            let item = item.describe(self.library).filter(|found| *found != with_article(wanted))?;
            return Some(mismatch(
                &format!("an array that holds {item}"),
                &format!("each to be {}", with_article(wanted)),
            ));
        }
        let wanted = match object(schema).map(with_article) {
            Some(wanted) if found == wanted || matches!(form, Form::Nothing(_)) => return None,
            Some(wanted) => wanted,
            None => self.other_type_wanted(schema, form)?.to_owned(),
        };
        Some(self.advise(mismatch(&found, &wanted), form, &wanted))
    }

    /// A type may take more than its schema says, so the deserialiser has to agree that none like this will do.
    fn other_type_wanted(&self, schema: &Value, form: &Form) -> Option<&'static str> {
        let (given, sample) = match form {
            Form::Text => ("string", json!("")),
            Form::List(_) | Form::Array(_) => ("array", json!([])),
            Form::Map(_) | Form::Object(_) | Form::Closure { .. } => ("object", json!({})),
            Form::Nothing(_) => ("null", Value::Null),
            _ => return None,
        };
        let wanted = schema::json_type(schema).filter(|wanted| *wanted != given)?;
        self.refusal(sample).filter(|refusal| refusal.flaw == Flaw::Type)?;
        Some(match wanted {
            "string" => "a string",
            "integer" => "a whole number",
            "number" => "a number",
            "boolean" => "true or false",
            "array" => "an array",
            _ => "a map",
        })
    }

    /// Names the fields of an object that would have done.
    fn advise(&self, error: Error, form: &Form, wanted: &str) -> Error {
        if let Form::Nothing(function) = form {
            return error.hint(in_place(function));
        }
        let fields = form.type_id().and_then(|id| self.library.object_type(id)).into_iter().flat_map(|it| &it.fields);
        let fits = |form: Form| form.describe(self.library).is_some_and(|described| described == wanted);
        let fields = fields.filter(|field| fits(Form::of(self.library, &field.gives)));
        let names: Vec<String> = fields.map(|field| format!("`.{}`", field.name)).collect();
        if names.is_empty() { error } else { error.hint(format!("did you mean its {}?", names.join(" or "))) }
    }

    /// Tries an argument that holds nothing but `value`, at the path. What is wrong further out does not count.
    fn refusal(&self, value: Value) -> Option<Refusal> {
        let argument = self.path.iter().rev().fold(value, |inner, step| match step {
            Step::Key(key) => json!({ key: inner }),
            Step::Index(_) => json!([inner]),
        });
        (self.parameter.shape.refuses)(&argument).filter(|refusal| refusal.depth >= self.path.len())
    }

    /// What was tried was the first item of each array.
    fn reindexed(&self, mut error: Error) -> Error {
        error.0.message = error.0.message.replacen(&self.spelled(|_| 0), &self.spelled(|index| index), 1);
        error
    }

    fn spelled(&self, index: fn(usize) -> usize) -> String {
        let step = |step: &Step| match step {
            Step::Key(key) => format!(".{key}"),
            Step::Index(at) => format!("[{}]", index(*at)),
        };
        self.path.iter().map(step).collect::<String>().trim_start_matches('.').to_owned()
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.spelled(|index| index)) }
    }
}
