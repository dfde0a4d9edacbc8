//! TOML, with the spelling of its numbers.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Written;
use crate::{Error, Result};

pub(super) fn parse(text: &str) -> Result<Written> {
    let invalid = |error: toml::de::Error| {
        let span = error.span().unwrap_or_default();
        let line = text.get(..span.start).unwrap_or_default().matches('\n').count() + 1;
        let why = match error.message() {
            "duplicate key" => format!("`{}` is given twice", text.get(span).unwrap_or_default()),
            message => message.to_owned(),
        };
        Error::usage(format!("invalid TOML at line {line}: {why}"))
    };
    Ok(table(text, DeTable::parse(text).map_err(invalid)?.get_ref()))
}

fn table(text: &str, table: &DeTable) -> Written {
    Written::Map(table.iter().map(|(key, item)| (key.get_ref().to_string(), value(text, item))).collect())
}

fn value(text: &str, item: &Spanned<DeValue>) -> Written {
    let spelling = text.get(item.span()).unwrap_or_default();
    let scalar = match item.get_ref() {
        DeValue::String(text) => return Written::from(&**text),
        DeValue::Array(items) => return Written::List(items.iter().map(|item| value(text, item)).collect()),
        DeValue::Table(inner) => return table(text, inner),
        DeValue::Boolean(truth) => Some((*truth).into()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(Into::into),
        DeValue::Float(number) => number.as_str().parse().ok().and_then(serde_json::Number::from_f64).map(Into::into),
        DeValue::Datetime(_) => None,
    };
    Written::spelled(scalar.unwrap_or_else(|| serde_json::Value::from(spelling)), spelling)
}
