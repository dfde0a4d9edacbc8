//! Lets a value that a plan does not know pass through a helper.

use std::borrow::Cow;

use hl_engine::{Cx, Error, Result, known};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// An argument that is parsed as a `T` if it is known.
pub struct Late<T>(Option<T>);

impl<T> Late<T> {
    /// The text that is made of it, which is unknown if it is.
    pub fn text<R: ToString>(self, cx: &Cx, make: impl FnOnce(T) -> Result<R>) -> Result<String> {
        self.0.map_or_else(|| Ok(cx.unknown()), |value| make(value).map(|made| made.to_string()))
    }

    /// For a result that is not text, and so has no way to be unknown.
    pub fn needed(self) -> Result<T> {
        self.0.ok_or_else(|| Error::unknowable("this text"))
    }

    pub fn zip<U>(self, other: Late<U>) -> Late<(T, U)> {
        Late(self.0.zip(other.0))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Late<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) if !known(&text) => Ok(Self(None)),
            value => T::deserialize(value).map(|value| Self(Some(value))).map_err(D::Error::custom),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Late<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}
