//! A value as someone wrote it, before a parameter gives it a type.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Written {
    /// What its format makes of it, and its spelling, if that is known: `1.30` is not `1.3`, nor `no` `false`.
    Scalar(Value, Option<String>),
    List(Vec<Written>),
    Map(Vec<(String, Written)>),
}

impl From<Value> for Written {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(map) => Self::Map(map.into_iter().map(|(key, item)| (key, item.into())).collect()),
            Value::String(text) => text.as_str().into(),
            other => {
                let spelling = other.as_i64().map(|number| number.to_string());
                Self::Scalar(other, spelling)
            }
        }
    }
}

impl From<&str> for Written {
    fn from(text: &str) -> Self {
        Self::spelled(text, text)
    }
}

impl Written {
    pub fn spelled(value: impl Into<Value>, spelling: &str) -> Self {
        Self::Scalar(value.into(), Some(spelling.to_owned()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(Value::Null, _))
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar(value, spelling) if !value.is_null() => spelling.as_deref(),
            _ => None,
        }
    }

    /// Its value where no type is asked for. A number stays text if it would lose a zero, as `007` and `1.30` would.
    pub fn untyped(&self) -> Value {
        match self {
            Self::Scalar(Value::Number(_), Some(text)) if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => {
                text.as_str().into()
            }
            Self::List(items) => items.iter().map(Self::untyped).collect(),
            _ => self.within_map(),
        }
    }

    /// The same, but that YAML's `0644` is octal, as it is in a manifest or a chart's values.
    pub fn within_map(&self) -> Value {
        match self {
            Self::Scalar(Value::Number(number), Some(text)) => {
                let zeros = text.strip_prefix(&number.to_string()).filter(|_| number.is_f64()).unwrap_or_default();
                if zeros.starts_with('0') { text.as_str().into() } else { number.clone().into() }
            }
            Self::Scalar(value, _) => value.clone(),
            Self::List(items) => items.iter().map(Self::within_map).collect(),
            Self::Map(entries) => entries.iter().map(|(key, item)| (key.clone(), item.within_map())).collect(),
        }
    }
}
