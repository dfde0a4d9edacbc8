//! Reads a variable file.

use std::path::Path;

use serde_json::{Map, Value};

use crate::script::read_text;
use crate::{Bundle, Error, Result, yaml};

pub(super) fn read(path: &Path, bundle: &Bundle) -> Result<Map<String, Value>> {
    let bundled = || ["", "playbooks", "playbooks/vars"].iter().find_map(|dir| bundle.get(&Path::new(dir).join(path)));
    let text = match bundled().filter(|_| !path.exists()) {
        Some(text) => text.to_owned(),
        None => read_text(path)?,
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let parsed = match extension.as_str() {
        "toml" => toml::from_str(&text).map_err(|error| {
            let line = error.span().and_then(|span| text.get(..span.start)).map_or(0, |it| it.matches('\n').count());
            Error::usage(format!("invalid TOML at line {}: {}", line + 1, error.message()))
        }),
        "json" => serde_json::from_str(&text).map_err(|error| Error::usage(format!("invalid JSON: {error}"))),
        "yaml" | "yml" => from_yaml(&text),
        _ => Err(Error::usage("a variable file's name must end in .toml, .yaml, .yml or .json")),
    };
    match parsed.map_err(|error| error.context(path.display()))? {
        Value::Object(values) => Ok(values),
        Value::Null => Ok(Map::new()),
        _ => Err(Error::usage(format!("{}: expected names with their values", path.display()))),
    }
}

/// A variable's type decides what `0644` means, as it does for `--var`. Within a map there is none, so it is octal.
fn from_yaml(text: &str) -> Result<Value> {
    fn respell(value: &mut Value, written: &Value) {
        match value {
            Value::Number(_) => *value = written.clone(),
            Value::Array(items) => items.iter_mut().zip(0..).for_each(|(item, index)| respell(item, &written[index])),
            _ => {}
        }
    }

    let (mut values, written) = (yaml::parse(text)?, yaml::parse_keeping_zeros(text)?);
    values.as_object_mut().into_iter().flatten().for_each(|(name, value)| respell(value, &written[name]));
    Ok(values)
}
