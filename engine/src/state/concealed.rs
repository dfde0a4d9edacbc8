//! Text that is stored with the names of its secrets in place of their values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;

/// Text that is safe to keep in the ledger. See [`Cx::conceal`](crate::Cx::conceal).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Concealed(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    Secret {
        secret: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        escaped: Option<Escaping>,
    },
}

/// What quoting has done to a secret that is part of a longer text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Escaping {
    Shell,
    Json,
}

fn spelled(secret: &str, escaped: Option<Escaping>) -> String {
    match escaped {
        None => secret.to_owned(),
        Some(Escaping::Shell) => secret.replace('\'', r"'\''"),
        Some(Escaping::Json) => {
            let quoted = serde_json::Value::from(secret).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
    }
}

impl Concealed {
    pub(crate) fn new(text: &str, secrets: &BTreeMap<String, String>) -> Self {
        let mut spellings = Vec::new();
        for (name, value) in secrets.iter().filter(|(_, value)| !value.is_empty()) {
            for escaped in [None, Some(Escaping::Shell), Some(Escaping::Json)] {
                spellings.push((spelled(value, escaped), Part::Secret { secret: name.clone(), escaped }));
            }
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((start, length, part)) = (spellings.iter())
            .filter_map(|(spelling, part)| Some((rest.find(spelling)?, spelling.len(), part)))
            .min_by_key(|(start, length, _)| (*start, std::cmp::Reverse(*length)))
        {
            parts.extend([Part::Text(rest[..start].to_owned()), part.clone()]);
            rest = &rest[start + length..];
        }
        parts.push(Part::Text(rest.to_owned()));
        parts.retain(|part| *part != Part::Text(String::new()));
        Self(parts)
    }

    pub(crate) fn reveal(&self, mut secret: impl FnMut(&str) -> Result<String>) -> Result<String> {
        (self.0.iter())
            .map(|part| match part {
                Part::Text(text) => Ok(text.clone()),
                Part::Secret { secret: name, escaped } => Ok(spelled(&secret(name)?, *escaped)),
            })
            .collect()
    }
}

/// A JSON value whose strings are concealed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ConcealedValue {
    Text(Concealed),
    List(Vec<ConcealedValue>),
    Map(BTreeMap<String, ConcealedValue>),
    Plain(serde_json::Value),
}

impl ConcealedValue {
    pub fn new(value: &serde_json::Value, secrets: &BTreeMap<String, String>) -> Self {
        use serde_json::Value;
        match value {
            Value::String(text) => Self::Text(Concealed::new(text, secrets)),
            Value::Array(items) => Self::List(items.iter().map(|item| Self::new(item, secrets)).collect()),
            Value::Object(map) => {
                Self::Map(map.iter().map(|(key, item)| (key.clone(), Self::new(item, secrets))).collect())
            }
            other => Self::Plain(other.clone()),
        }
    }

    pub fn hides_something(&self) -> bool {
        match self {
            Self::Text(text) => text.0.iter().any(|part| matches!(part, Part::Secret { .. })),
            Self::List(items) => items.iter().any(Self::hides_something),
            Self::Map(map) => map.values().any(Self::hides_something),
            Self::Plain(_) => false,
        }
    }

    pub fn reveal(&self, secret: &impl Fn(&str) -> Result<String>) -> Result<serde_json::Value> {
        match self {
            Self::Text(text) => text.reveal(secret).map(Into::into),
            Self::List(items) => items.iter().map(|item| item.reveal(secret)).collect(),
            Self::Map(map) => map.iter().map(|(key, item)| Ok((key.clone(), item.reveal(secret)?))).collect(),
            Self::Plain(value) => Ok(value.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn holds_no_secret_and_gives_the_text_back(a in "[A-C]{1,4}", b in "[A-C]{1,4}", text in "[A-D]{0,30}") {
            let secrets = BTreeMap::from([("a".to_owned(), a.clone()), ("b".to_owned(), b.clone())]);
            let stored = serde_json::to_string(&Concealed::new(&text, &secrets)).unwrap();
            prop_assert!(!stored.contains(&a) && !stored.contains(&b));
            let loaded: Concealed = serde_json::from_str(&stored).unwrap();
            prop_assert_eq!(loaded.reveal(|name| Ok(secrets[name].clone())).unwrap(), text);
        }
    }
}
