//! Writes the reference page from the declarations.

use std::fmt::Write as _;

use serde_json::Value;

use super::{Function, Library};

pub(super) fn markdown(library: &Library) -> String {
    let mut page = String::from("## Functions\n");
    library.functions.iter().for_each(|function| page.push_str(&function_section(function)));
    page.push_str("\n## Types\n");
    let mut objects: Vec<_> = library.objects.values().collect();
    objects.sort_by_key(|object| object.name);
    for object in objects {
        let _ = writeln!(page, "\n### {}\n\n{}\n\n| Field | Meaning |\n|---|---|", object.name, object.doc);
        for field in &object.fields {
            let _ = writeln!(page, "| `{}` | {} |", field.name, field.doc);
        }
    }
    page
}

fn function_section(function: &Function) -> String {
    let mut section = format!("\n### `{}`\n\n{}\n", function.signature, function.doc);
    for parameter in &function.parameters {
        let rows = option_rows(&(parameter.shape.schema)(), "");
        if !rows.is_empty() {
            let _ = write!(section, "\n| In `{}` | Type | Meaning |\n|---|---|---|\n{rows}", parameter.name);
        }
    }
    let _ = writeln!(section, "\n```rhai\n{}\n```", function.example);
    section
}

/// An `Option` wraps its schema in a choice between that and null.
fn unwrap(schema: &Value) -> &Value {
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([inner, null]) if null["type"] == "null" => inner,
        _ => schema,
    }
}

fn option_rows(schema: &Value, prefix: &str) -> String {
    let schema = unwrap(schema);
    let mut rows = String::new();
    for (name, option) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let doc = option["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
        let kind = format!("{}{}", type_name(option), if required { ", required" } else { "" });
        let _ = writeln!(rows, "| `{prefix}{name}` | {kind} | {doc} |");
        rows.push_str(&option_rows(option, &format!("{prefix}{name}.")));
    }
    rows
}

fn type_name(schema: &Value) -> String {
    let schema = unwrap(schema);
    let either = |choices: Vec<String>| choices.join(" or ");
    if let Some(title) = schema["title"].as_str() {
        return title.trim_start_matches("a ").trim_start_matches("an ").to_owned();
    }
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return either(choices.iter().map(type_name).collect());
    }
    if let Some(values) = schema["enum"].as_array().cloned().or(schema.get("const").map(|value| vec![value.clone()])) {
        return either(values.iter().filter(|value| !value.is_null()).map(|value| format!("`{value}`")).collect());
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("array") => format!("array of {}", type_name(&schema["items"])),
        Some("object") => "map".to_owned(),
        Some("string") => "text".to_owned(),
        Some(other) => other.to_owned(),
        None => "any value".to_owned(),
    }
}
