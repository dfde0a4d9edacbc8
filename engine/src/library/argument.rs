//! Turns a script's values into typed arguments, by way of JSON and serde.
//!
//! A value that JSON cannot hold (an object, a blob) becomes a map of its fields, with one more key that points
//! into a side table. [`Handle`] and [`Bytes`] follow the pointer; [`Data`] drops it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Deref;

use rhai::{Array, Blob, Dynamic, FnPtr, Map};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::function::{Parameter, Shape};
use super::{Call, Function, Library, Object, parse, refusal, schema};
use crate::{Error, ErrorKind, Result};

const POINTER: &str = "\0object";
const DEEPEST: usize = 100;

thread_local! {
    /// The side table of the argument that is being deserialised. Serde has no other way to pass it.
    static OBJECTS: RefCell<Vec<Dynamic>> = const { RefCell::new(Vec::new()) };
}

/// A type that a host function can take.
pub trait Argument: Sized {
    fn shape() -> Shape;
    fn from_script(library: &Library, value: Dynamic) -> Result<Self>;

    fn next<'a>(
        call: &Call,
        function: &Function,
        values: &mut impl Iterator<Item = (&'a Parameter, Dynamic)>,
    ) -> Result<Self> {
        let (parameter, value) = values.next().ok_or_else(|| Error::usage("too few arguments"))?;
        Self::from_script(&call.cx.run.library, value).map_err(|error| function.blame(parameter, error))
    }
}

impl Function {
    pub(crate) fn blame(&self, parameter: &Parameter, error: Error) -> Error {
        let wrong = if error.kind() == ErrorKind::Unknowable { "" } else { "wrong " };
        error.context(format!("{wrong}`{}` for `{}`", parameter.name, self.path()))
    }
}

impl<T: DeserializeOwned + JsonSchema> Argument for T {
    fn shape() -> Shape {
        let schema = || {
            let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
            settings.into_generator().into_root_schema_for::<T>().to_value()
        };
        Shape { schema, refuses: refusal::of::<T> }
    }

    fn from_script(library: &Library, value: Dynamic) -> Result<Self> {
        let mut objects = Vec::new();
        let json = to_json(library, &value, &mut objects, 0)?;
        OBJECTS.set(objects);
        let parsed = parse(&json);
        OBJECTS.take();
        parsed
    }
}

fn to_json(library: &Library, value: &Dynamic, objects: &mut Vec<Dynamic>, depth: usize) -> Result<Value> {
    if depth > DEEPEST {
        return Err(Error::usage(format!("it is nested more than {DEEPEST} deep")));
    }
    if value.is_shared() {
        return to_json(library, &value.flatten_clone(), objects, depth + 1);
    }
    let mut convert = |item: &Dynamic| to_json(library, item, objects, depth + 1);
    if let Some(items) = value.read_lock::<Array>() {
        return items.iter().map(convert).collect();
    }
    if let Some(map) = value.read_lock::<Map>() {
        return map.iter().map(|(key, item)| Ok((key.to_string(), convert(item)?))).collect();
    }
    if value.is_unit() || value.is_bool() || value.is_int() || value.is_float() || value.is_string() || value.is_char()
    {
        return serde_json::to_value(value).map_err(Error::usage);
    }
    let fields = match library.objects.get(&value.type_id()) {
        Some(object) => object.fields.as_slice(),
        None if value.is_blob() => &[],
        None if value.is_fnptr() => return Err(Error::usage("found a closure, expected data")),
        None => return Err(Error::usage(format!("found a value of type {}, expected data", value.type_name()))),
    };
    let fields =
        fields.iter().map(|field| Ok((field.name.to_owned(), convert(&(field.get)(value).unwrap_or_default())?)));
    let mut map = fields.collect::<Result<serde_json::Map<_, _>>>()?;
    map.insert(POINTER.to_owned(), objects.len().into());
    objects.push(value.clone());
    Ok(map.into())
}

/// Whether a value's own text is free of a plan's tokens. An object answers for itself, through its key.
pub(super) fn is_known(value: &Dynamic) -> bool {
    fn at(value: &Dynamic, depth: usize) -> bool {
        let inner = |item: &Dynamic| depth > DEEPEST || at(item, depth + 1);
        value.as_immutable_string_ref().ok().is_none_or(|text| crate::known(&text))
            && value.read_lock::<Array>().is_none_or(|items| items.iter().all(inner))
            && value.read_lock::<Map>().is_none_or(|map| map.values().all(inner))
    }
    at(value, 0)
}

fn follow<T: Clone + Send + Sync + 'static>(json: &Value) -> Option<T> {
    let index = usize::try_from(json.get(POINTER)?.as_u64()?).ok()?;
    OBJECTS.with_borrow(|objects| objects.get(index)?.clone().try_cast())
}

fn describe(json: &Value) -> &'static str {
    match json {
        Value::Null => "()",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(map) if map.contains_key(POINTER) => "another type of object",
        Value::Object(_) => "a map",
    }
}

/// An [`Object`] as an argument, or as an option at any depth.
#[derive(Clone)]
pub struct Handle<T>(pub T);

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Object> Deserialize<'de> for Handle<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(input)?;
        follow(&json)
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("found {}, expected a {}", describe(&json), T::NAME)))
    }
}

impl<T: Object> JsonSchema for Handle<T> {
    fn schema_name() -> Cow<'static, str> {
        T::NAME.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "title": T::NAME })
    }
}

/// A string or a blob.
#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(title = "text or a blob")]
pub struct Bytes(#[schemars(with = "String")] pub Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) => Ok(Self(text.into_bytes())),
            json => (follow::<Blob>(&json).map(Self))
                .ok_or_else(|| D::Error::custom(format!("found {}, expected a string or a blob", describe(&json)))),
        }
    }
}

/// Any value, as plain JSON. An object in it becomes a map of its fields. Take this, never a bare `Value`.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(title = "any value")]
pub struct Data(pub Value);

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        fn plain(json: &mut Value) {
            if let Some(bytes) = follow::<Blob>(json) {
                *json = String::from_utf8_lossy(&bytes).into();
            }
            match json {
                Value::Array(items) => items.iter_mut().for_each(plain),
                Value::Object(map) => {
                    map.shift_remove(POINTER);
                    map.values_mut().for_each(plain);
                }
                _ => {}
            }
        }

        let mut json = Value::deserialize(input)?;
        plain(&mut json);
        Ok(Self(json))
    }
}

/// A script's value, untouched.
pub(crate) struct Any(pub Dynamic);

impl Argument for Any {
    fn shape() -> Shape {
        Data::shape()
    }

    fn from_script(_: &Library, value: Dynamic) -> Result<Self> {
        Ok(Self(value))
    }
}

/// A script's closure.
#[derive(Clone)]
pub(crate) struct Closure(pub FnPtr);

impl Closure {
    pub fn expected() -> Error {
        Error::usage("expected a closure").hint("write it as `|| ...`, or as `|item| ...` if it takes an item")
    }
}

impl Argument for Closure {
    fn shape() -> Shape {
        Shape { schema: || serde_json::json!({ "title": schema::CLOSURE }), refuses: |_| None }
    }

    fn from_script(_: &Library, value: Dynamic) -> Result<Self> {
        value.try_cast().map(Self).ok_or_else(Self::expected)
    }
}
