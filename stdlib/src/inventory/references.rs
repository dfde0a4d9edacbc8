//! Fills in the simplest of Ansible's templates: `{{ name }}` and `{{ lookup('env', 'NAME') }}`.

use serde_json::Value;

use super::model::Variables;

/// Ends a circle, and keeps one that branches small.
const MOST_LOOKUPS: usize = 1000;
const DEEPEST: usize = 20;

/// Any other template stays as it is written.
pub fn resolve(variables: &Variables) -> Variables {
    let resolved = |value| Resolver { variables, lookups: 0 }.value(value, 0);
    variables.iter().map(|(name, value)| (name.clone(), resolved(value))).collect()
}

/// What is between the braces, if they hold all of `text`.
pub fn sole_expression(text: &str) -> Option<&str> {
    text.strip_prefix("{{")?.strip_suffix("}}").map(str::trim).filter(|inner| !inner.contains("}}"))
}

struct Resolver<'a> {
    variables: &'a Variables,
    lookups: usize,
}

impl Resolver<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Value {
        match value {
            Value::String(text) => match sole_expression(text) {
                Some(expression) => self.look_up(expression, depth).unwrap_or_else(|| value.clone()),
                None => self.text(text, depth).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.value(item, depth)).collect(),
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), self.value(item, depth))).collect(),
            _ => value.clone(),
        }
    }

    fn text(&mut self, text: &str, depth: usize) -> String {
        let mut parts = text.split("{{");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            match part.split_once("}}").and_then(|(inner, rest)| Some((self.look_up(inner.trim(), depth)?, rest))) {
                Some((Value::String(text), rest)) => format!("{done}{text}{rest}"),
                Some((value, rest)) => format!("{done}{value}{rest}"),
                None => format!("{done}{{{{{part}"),
            }
        })
    }

    fn look_up(&mut self, expression: &str, depth: usize) -> Option<Value> {
        self.lookups += 1;
        let bare = expression.replace([' ', '\'', '"'], "").replace("ansible.builtin.", "");
        if let Some(name) = bare.strip_prefix("lookup(env,").and_then(|rest| rest.strip_suffix(')')) {
            return std::env::var(name).ok().map(Value::from);
        }
        let value = self.variables.get(expression).filter(|_| depth < DEEPEST && self.lookups < MOST_LOOKUPS)?;
        Some(self.value(value, depth + 1))
    }
}
