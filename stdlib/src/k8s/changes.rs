//! The fields in which two versions of an object differ.

use hl_engine::{Change, Error, Result};
use serde_json::Value;

use super::json::{Fields as _, take};
use super::secret::is_secret;

const MOST_SHOWN: usize = 30;
const LONGEST_VALUE: usize = 200;

/// How `after`, the result of a dry run, differs from `before`. A Secret's fields are named, and no more.
pub fn of_object(root: &str, before: &Value, after: &Value) -> Result<Vec<Change>> {
    let changes = between(root, &essence(before), &essence(after), &|_| is_secret(before) || is_secret(after));
    if !changes.is_empty() && before.at("/metadata/resourceVersion") != after.at("/metadata/resourceVersion") {
        return Err(Error::transient("something else changed it while it was being compared"));
    }
    Ok(changes)
}

/// The object without what the server keeps for itself.
fn essence(object: &Value) -> Value {
    let mut object = object.clone();
    take(&mut object, "", "status");
    for field in ["managedFields", "resourceVersion", "generation"] {
        take(&mut object, "/metadata", field);
    }
    // The server counts a DaemonSet's templates here.
    take(&mut object, "/metadata/annotations", "deprecated.daemonset.template.generation");
    object
}

/// Fields are named from `root`, which is a field, or a title that ends in a space. Those that are `private` show no values.
pub fn between(root: &str, before: &Value, after: &Value, private: &dyn Fn(&str) -> bool) -> Vec<Change> {
    let mut found = Vec::new();
    walk(root.to_owned(), Some(before), Some(after), &mut found);
    let more = found.len().checked_sub(MOST_SHOWN + 1).map(|_| found.split_off(MOST_SHOWN).len());
    let describe = |(field, from, to): Found| {
        let is_text = |value: Option<&Value>| value.and_then(Value::as_str).is_some_and(|text| text.contains('\n'));
        let (shown_from, shown_to) = (show(from), show(to));
        // A value is shown whole or not at all: half a secret would slip past the mask.
        if private(&field) {
            Change::named(field)
        } else if is_text(from) || is_text(to) {
            Change::text(field, from.map_or("", |_| &shown_from), to.map_or("", |_| &shown_to))
        } else if shown_from.len().max(shown_to.len()) > LONGEST_VALUE {
            Change::named(field)
        } else {
            Change::new(field, shown_from, shown_to)
        }
    };
    found.into_iter().map(describe).chain(more.map(|count| Change::named(format!("{count} more")))).collect()
}

type Found<'a> = (String, Option<&'a Value>, Option<&'a Value>);

fn walk<'a>(field: String, before: Option<&'a Value>, after: Option<&'a Value>, found: &mut Vec<Found<'a>>) {
    let is_filled = |value: &Value| value.as_object().is_some_and(|map| !map.is_empty());
    let holds_maps = |value: &Value| value.as_array().is_some_and(|items| items.iter().any(Value::is_object));
    let sides = || before.into_iter().chain(after);
    if before == after || before.and_then(Value::as_f64).is_some_and(|it| Some(it) == after.and_then(Value::as_f64)) {
        return;
    }
    if sides().all(Value::is_object) && sides().any(is_filled) {
        let keys = |side: Option<&'a Value>| side.and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        let get = |side: Option<&'a Value>, key: &str| side?.get(key);
        for key in keys(before).chain(keys(after).filter(|key| get(before, key).is_none())) {
            let field = if field.is_empty() || field.ends_with(' ') {
                format!("{field}{key}")
            } else {
                format!("{field}.{key}")
            };
            walk(field, get(before, key), get(after, key), found);
        }
    } else if sides().all(Value::is_array) && sides().any(holds_maps) {
        for index in 0..sides().filter_map(Value::as_array).map(Vec::len).max().unwrap_or_default() {
            let get = |side: Option<&'a Value>| side?.get(index);
            walk(format!("{field}[{index}]"), get(before), get(after), found);
        }
    } else {
        found.push((field, before, after));
    }
}

fn show(value: Option<&Value>) -> String {
    match value {
        None => "(none)".to_owned(),
        Some(Value::String(text)) if !text.is_empty() => text.clone(),
        Some(other) => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_difference_is_named_by_its_field() {
        let secret = |value| json!({ "apiVersion": "v1", "kind": "Secret", "data": { "key": value } });
        for (before, after, expected) in [
            (json!({ "a": 1, "b": 2.0 }), json!({ "b": 2, "a": 1 }), vec![]),
            (json!({ "status": 1, "metadata": { "generation": 1 } }), json!({ "metadata": {} }), vec![]),
            (json!({ "a": { "b": 1 } }), json!({ "a": { "b": 2 } }), vec![Change::new("a.b", 1, 2)]),
            (json!({}), json!({ "a": { "b": "x" } }), vec![Change::new("a.b", "(none)", "x")]),
            (json!({ "a": {} }), json!({}), vec![Change::new("a", "{}", "(none)")]),
            (json!({ "a": [{ "b": 1 }] }), json!({ "a": [] }), vec![Change::new("a[0].b", 1, "(none)")]),
            (json!({ "a": [1] }), json!({ "a": [1, 2] }), vec![Change::new("a", "[1]", "[1,2]")]),
            (json!({ "a": "x\n" }), json!({ "a": "y\n" }), vec![Change::text("a", "x\n", "y\n")]),
            (json!({ "a": "x" }), json!({ "a": "y".repeat(300) }), vec![Change::named("a")]),
            (secret("YQ=="), secret("Yg=="), vec![Change::named("data.key")]),
        ] {
            assert_eq!(of_object("", &before, &after).unwrap(), expected, "{before} to {after}");
        }
    }

    #[test]
    fn a_change_by_someone_else_between_the_two_looks_is_not_reported_as_ours() {
        let version = |number: &str| json!({ "metadata": { "resourceVersion": number }, "a": number });
        assert!(of_object("", &version("1"), &version("2")).unwrap_err().is_transient());
    }
}
