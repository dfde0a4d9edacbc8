//! YAML, read twice: for what its scalars mean, and for how they are spelled.

use std::collections::HashMap;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

use super::Written;
use crate::Result;

const MERGE: &str = "<<";

pub(super) fn parse(text: &str) -> Result<Written> {
    // First, as it bounds the depth and the aliases.
    let value = crate::yaml::parse(text)?;
    let events = Parser::new_from_str(text).map_while(|parsed| Some(parsed.ok()?.0));
    let mut spellings = Spellings { events, anchors: HashMap::new() };
    let documents: Vec<Value> = std::iter::from_fn(|| spellings.node()).collect();
    let document = documents.iter().find(|document| !document.is_string()).or(documents.first());
    Ok(join(value, document.unwrap_or(&Value::Null)))
}

/// Gives values in which every scalar is text.
struct Spellings<Events> {
    events: Events,
    anchors: HashMap<usize, Value>,
}

impl<'a, Events: Iterator<Item = Event<'a>>> Spellings<Events> {
    /// `None` at the end of a list, a map or the text.
    fn node(&mut self) -> Option<Value> {
        let (anchor, value): (usize, Value) = loop {
            break match self.events.next()? {
                Event::Alias(anchor) => return Some(self.anchors.get(&anchor).cloned().unwrap_or_default()),
                Event::SequenceEnd | Event::MappingEnd => return None,
                Event::Scalar(text, _, anchor, _) => (anchor, text.into()),
                Event::SequenceStart(_, anchor, _) => (anchor, std::iter::from_fn(|| self.node()).collect()),
                Event::MappingStart(_, anchor, _) => {
                    let entry = || Some((self.node()?.as_str().unwrap_or_default().to_owned(), self.node()?));
                    (anchor, std::iter::from_fn(entry).collect())
                }
                _ => continue,
            };
        };
        if anchor > 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Some(value)
    }
}

fn join(value: Value, spelled: &Value) -> Written {
    match (value, spelled.as_str()) {
        (Value::Array(items), _) => {
            Written::List(items.into_iter().enumerate().map(|(index, item)| join(item, &spelled[index])).collect())
        }
        (Value::Object(map), _) => {
            let entry = |(key, item): (String, Value)| {
                let item = join(item, member(spelled, &key).unwrap_or(&Value::Null));
                (key, item)
            };
            Written::Map(map.into_iter().map(entry).collect())
        }
        (value @ (Value::Number(_) | Value::Bool(_)), Some(spelling)) => Written::spelled(value, spelling),
        (value, _) => value.into(),
    }
}

fn member<'a>(spelled: &'a Value, key: &str) -> Option<&'a Value> {
    match spelled {
        Value::Array(merged) => merged.iter().find_map(|map| member(map, key)),
        map => map.get(key).or_else(|| member(map.get(MERGE)?, key)),
    }
}
