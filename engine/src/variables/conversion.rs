//! Gives a written value a parameter's type.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Written, formats};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Type {
    String,
    #[serde(alias = "integer")]
    Int,
    #[serde(alias = "number")]
    Float,
    #[serde(alias = "boolean")]
    Bool,
    #[serde(alias = "array")]
    List,
    Map,
    Size,
    Duration,
    Path,
}

impl Type {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null | Value::String(_) => Self::String,
            Value::Bool(_) => Self::Bool,
            Value::Number(number) if number.is_f64() => Self::Float,
            Value::Number(_) => Self::Int,
            Value::Array(_) => Self::List,
            Value::Object(_) => Self::Map,
        }
    }

    /// What is in a list or a map takes the types of what is in `model`.
    pub fn convert(self, written: &Written, model: &Value) -> Result<Value, String> {
        let (text, meant) = (written.text().map(str::trim), written.within_map());
        let (converted, expected) = match self {
            Self::String | Self::Size | Self::Duration | Self::Path => {
                (written.text().map(Value::from), "text; put it in quotes")
            }
            Self::Int => (text.and_then(whole).or(meant.as_i64()).map(Value::from), "a whole number"),
            Self::Float => {
                let number = text.and_then(|text| text.parse().ok()).or(meant.as_f64());
                (number.filter(|number| number.is_finite()).map(Value::from), "a number")
            }
            Self::Bool => (meant.as_bool().or_else(|| boolean(text?)).map(Value::from), "true or false"),
            Self::List => match text.map_or_else(|| Some(written.clone()), list) {
                Some(Written::List(items)) => return items.iter().map(|it| item(it, &model[0])).collect(),
                _ => (None, "a list, such as a,b or [a, b]"),
            },
            Self::Map => match text.map_or_else(|| Some(written.clone()), map) {
                Some(Written::Map(entries)) => {
                    return Ok(entries.iter().map(|(key, it)| (key.clone(), member(it, &model[key]))).collect());
                }
                _ => (None, "a map, such as a=1,b=2 or {a: 1, b: 2}"),
            },
        };
        converted.ok_or_else(|| format!("expected {expected}"))
    }
}

fn item(written: &Written, model: &Value) -> Result<Value, String> {
    if model.is_null() {
        return Ok(written.untyped());
    }
    Type::of(model).convert(written, model).map_err(|why| format!("in the list, {why}"))
}

/// A map is no schema, so a member of another type than the model's stays as it is.
fn member(written: &Written, model: &Value) -> Value {
    let meant = written.within_map();
    if model.is_null() || meant.is_number() && model.is_number() {
        return meant;
    }
    Type::of(model).convert(written, model).unwrap_or(meant)
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '\n']).map(str::trim).filter(|piece| !piece.is_empty())
}

fn list(text: &str) -> Option<Written> {
    if text.starts_with('[') {
        formats::inline(text)
    } else {
        Some(Written::List(pieces(text).map(Into::into).collect()))
    }
}

fn map(text: &str) -> Option<Written> {
    let pair = |piece: &str| {
        let (key, value) = piece.split_once('=').filter(|(key, _)| !key.is_empty() && !key.contains(['{', ':']))?;
        let typed = formats::inline(value).filter(|typed| typed.text() == Some(value.trim()));
        Some((key.trim().to_owned(), typed.unwrap_or_else(|| value.trim().into())))
    };
    pieces(text).map(pair).collect::<Option<_>>().map(Written::Map).or_else(|| formats::inline(text))
}

/// A program that knows only one kind of number writes `3.0`.
fn whole(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}
