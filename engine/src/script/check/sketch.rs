//! What can be told of a value without running anything.

use std::any::TypeId;

use rhai::{Array, ImmutableString, Map, Position};
use serde_json::Value;

use crate::Library;
use crate::library::Kind;

/// A variable's sketch has at most so many parts, or `let a = [a, a];` on line after line would never be checked.
const MOST_PARTS: usize = 2000;

#[derive(Clone)]
pub(super) struct Sketch {
    pub form: Form,
    pub at: Position,
}

#[derive(Clone, Default)]
pub(super) enum Form {
    #[default]
    Unknown,
    /// What is left of a mistake that has been reported.
    Mistaken,
    /// A number, string, boolean or `()`.
    Literal(Value),
    Text,
    Object(TypeId),
    /// The `()` that this function gives, having changed its argument in place.
    Nothing(&'static str),
    /// An array that is written out.
    List(Vec<Sketch>),
    /// An array of any length.
    Array(Box<Form>),
    Map(Vec<Entry>),
    /// A sum of something unknown and a map.
    MapWith(Vec<Entry>),
    Closure {
        arity: usize,
        gives: Box<Form>,
    },
}

#[derive(Clone)]
pub(super) struct Entry {
    pub key: ImmutableString,
    pub at: Position,
    pub value: Sketch,
}

impl Form {
    pub fn of(library: &Library, kind: &Kind) -> Self {
        match kind {
            Kind::Text => Self::Text,
            Kind::Object(id) if library.object_type(*id).is_some() => Self::Object(*id),
            Kind::Array(item) => Self::Array(Box::new(Self::of(library, item))),
            Kind::Unknown | Kind::Object(_) => Self::Unknown,
        }
    }

    pub fn at(self, at: Position) -> Sketch {
        Sketch { form: self, at }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Literal(Value::String(_)))
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Self::List(_) | Self::Array(_))
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Literal(value) = self { value.as_str() } else { None }
    }

    /// Its type, by which Rhai chooses among the functions of one name.
    pub fn type_id(&self) -> Option<TypeId> {
        match self {
            Self::Object(id) => Some(*id),
            Self::Nothing(_) => Some(TypeId::of::<()>()),
            Self::Map(_) => Some(TypeId::of::<Map>()),
            _ if self.is_array() => Some(TypeId::of::<Array>()),
            _ => self.is_text().then(TypeId::of::<ImmutableString>),
        }
    }

    /// As in "found ...", if its type is known.
    pub fn describe(&self, library: &Library) -> Option<String> {
        let text = match self {
            Self::Unknown | Self::Mistaken | Self::MapWith(_) => return None,
            Self::Object(id) => return library.object_type(*id).map(|object| with_article(object.name)),
            Self::Text | Self::Literal(Value::String(_)) => "a string",
            Self::Literal(Value::Bool(_)) => "a boolean",
            Self::Literal(Value::Number(_)) => "a number",
            Self::Literal(_) | Self::Nothing(_) => "`()`",
            Self::List(_) | Self::Array(_) => "an array",
            Self::Map(_) => "a map",
            Self::Closure { .. } => "a closure",
        };
        Some(text.to_owned())
    }

    /// The whole value, if it is made of literals alone.
    pub fn json(&self) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::List(items) => items.iter().map(|item| item.form.json()).collect(),
            Self::Map(entries) => entries.iter().map(|it| Some((it.key.to_string(), it.value.form.json()?))).collect(),
            _ => None,
        }
    }

    /// What every item has in common, if this is an array.
    pub fn item(&self) -> Self {
        match self {
            Self::Array(item) => (**item).clone(),
            Self::List(items) => {
                let forms = items.iter().map(|item| item.form.clone());
                forms.reduce(|all, form| all.or(&form)).map(|form| form.or(&form)).unwrap_or_default()
            }
            _ => Self::Unknown,
        }
    }

    /// What the two have in common.
    fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Object(one), Self::Object(other)) if one == other => Self::Object(*one),
            _ if self.is_text() && other.is_text() => Self::Text,
            _ => Self::Unknown,
        }
    }

    pub fn plus(self, right: Self) -> Self {
        let joined = |mut left: Vec<Entry>, right: Vec<Entry>| {
            left.retain(|old| right.iter().all(|new| new.key != old.key));
            left.into_iter().chain(right).collect()
        };
        match (self, right) {
            (left, _) if left.is_text() => Self::Text,
            (left, right) if left.is_array() && right.is_array() => {
                Self::Array(Box::new(left.item().or(&right.item())))
            }
            (Self::Map(left), Self::Map(right)) => Self::Map(joined(left, right)),
            (Self::MapWith(left), Self::Map(right)) => Self::MapWith(joined(left, right)),
            (Self::Unknown, Self::Map(right)) => Self::MapWith(right),
            (Self::Map(mut left) | Self::MapWith(mut left), Self::Unknown) => {
                left.iter_mut().for_each(|entry| entry.value.form = Self::Unknown);
                Self::MapWith(left)
            }
            _ => Self::Unknown,
        }
    }

    /// What may be assumed of a variable that starts as this. A line that uses it may be one that never runs with
    /// this value, if the playbook tests the variable or if the value is a blank to be filled in.
    pub fn stored(mut self, is_tested: bool) -> Self {
        let mut room = MOST_PARTS;
        self.forget(is_tested, &mut room);
        if room == 0 { Self::Unknown } else { self }
    }

    fn forget(&mut self, is_tested: bool, room: &mut usize) {
        *room = room.saturating_sub(1);
        match self {
            Self::Literal(value) if is_tested || value.is_null() || *value == "" || *value == 0 || *value == false => {
                *self = Self::Unknown;
            }
            Self::Map(entries) if entries.is_empty() => *self = Self::Unknown,
            Self::List(items) if items.is_empty() => *self = Self::Array(Box::default()),
            Self::Map(entries) | Self::MapWith(entries) => {
                entries.iter_mut().for_each(|entry| entry.value.form.forget(is_tested, room));
            }
            Self::List(items) => items.iter_mut().for_each(|item| item.form.forget(is_tested, room)),
            Self::Array(inner) | Self::Closure { gives: inner, .. } => inner.forget(is_tested, room),
            _ => {}
        }
    }
}

pub(super) fn with_article(name: &str) -> String {
    format!("{} {name}", if name.starts_with(['A', 'E', 'I', 'O', 'U']) { "an" } else { "a" })
}
