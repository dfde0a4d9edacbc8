//! Reads the JSON Schema of an argument.

use serde_json::Value;

/// The title of a parameter that takes a closure.
pub(crate) const CLOSURE: &str = "a closure";

/// An `Option` wraps its schema in a choice between that and null.
pub(crate) fn unwrap(schema: &Value) -> &Value {
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([inner, null]) if null["type"] == "null" => inner,
        _ => schema,
    }
}

/// The one JSON type that it allows, apart from null.
pub(crate) fn json_type(schema: &Value) -> Option<&str> {
    match &schema["type"] {
        Value::Array(types) if types.len() == 2 && types[1] == "null" => types[0].as_str(),
        single => single.as_str(),
    }
}

pub(crate) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// What the reference calls the type.
pub(crate) fn type_name(schema: &Value) -> String {
    let schema = unwrap(schema);
    let either = |choices: Vec<String>| choices.join(" or ");
    if let Some(title) = schema["title"].as_str() {
        return title.trim_start_matches("a ").trim_start_matches("an ").to_owned();
    }
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return either(choices.iter().filter(|choice| choice["type"] != "null").map(type_name).collect());
    }
    if let Some(values) = schema["enum"].as_array().cloned().or(schema.get("const").map(|value| vec![value.clone()])) {
        return either(values.iter().filter(|value| !value.is_null()).map(|value| format!("`{value}`")).collect());
    }
    match json_type(schema) {
        Some("array") => format!("array of {}", type_name(&schema["items"])),
        Some("object") => "map".to_owned(),
        Some("string") => "text".to_owned(),
        Some(other) => other.to_owned(),
        None => "any value".to_owned(),
    }
}

/// One key of a map of options.
pub(crate) struct OptionRow {
    /// With the keys that lead to it, as in `nics[].bridge`.
    pub name: String,
    pub kind: String,
    pub doc: String,
}

/// The options at every depth.
pub(crate) fn options(schema: &Value, prefix: &str) -> Vec<OptionRow> {
    let schema = unwrap(schema);
    let mut rows = Vec::new();
    for (name, option) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = required(schema).any(|it| it == name);
        let name = format!("{prefix}{name}");
        let inner = [options(option, &format!("{name}.")), options(&unwrap(option)["items"], &format!("{name}[]."))];
        rows.push(OptionRow {
            name,
            kind: format!("{}{}", type_name(option), if is_required { ", required" } else { "" }),
            doc: option["description"].as_str().unwrap_or_default().replace('\n', " "),
        });
        rows.extend(inner.into_iter().flatten());
    }
    rows
}
