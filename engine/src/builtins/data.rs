//! Templates, and moving between values and text.

use rhai::{Dynamic, Map};
use serde_json::Value;

use crate::library::{Any, Call};
use crate::{Data, Error, Library, Result, yaml};

const DEEPEST_MERGE: usize = 100;

pub(super) fn declare(library: &mut Library) {
    library
        .builtin("template(path, variables?)", template)
        .doc(
            "Renders a Jinja template, in which an undefined variable is an error. It is looked for beside the calling \
             file, beside the playbook, in the playbook's `templates/` folder, and last among the bundled templates.",
        )
        .example(r#"let values = template("charts/nfs-provisioner.yaml.j2", #{ server: "nas", path: "/srv" });"#);
    library
        .builtin("merge(base, changes)", |_: &Call, Any(base): Any, Any(changes): Any| merge(base, changes, 0).map(Any))
        .doc("Merges maps at every depth. Anything else in `changes` replaces what `base` has.")
        .example("let both = merge(#{ a: #{ x: 1 } }, #{ a: #{ y: 2 } });");
    library
        .builtin("to_yaml(value)", |_: &Call, Data(value): Data| yaml::print(&value))
        .doc("Writes a value as YAML.")
        .example("print(to_yaml(#{ replicas: 2 }));");
    library
        .builtin("from_yaml(text)", from_yaml)
        .doc("Reads one YAML document.")
        .example(r#"let replicas = from_yaml("replicas: 2").replicas;"#);
    library
        .builtin("to_json(value)", |_: &Call, Data(value): Data| Ok(value.to_string()))
        .doc("Writes a value as JSON, on one line.")
        .example("print(to_json(#{ replicas: 2 }));")
        .overrides::<Map>();
    library.builtin("from_json(text)", from_json).doc("Reads JSON.").example(r#"let first = from_json("[1, 2]")[0];"#);
    library
        .builtin("known(value)", |_: &Call, Data(value): Data| Ok(crate::plan::known_value(&value)))
        .doc("False in a plan for a value that only the run can give, such as the address of a machine yet to be made.")
        .example(r#"if known(localhost().run("date").stdout) { print("this is a run"); }"#);
}

fn template(call: &Call, path: String, variables: Option<Data>) -> Result<String> {
    match variables.unwrap_or_default().0 {
        variables @ (Value::Null | Value::Object(_)) => call.cx.template(&path, variables),
        _ => Err(Error::usage("the variables of a template must be a map")),
    }
}

fn from_json(_: &Call, text: String) -> Result<Value> {
    serde_json::from_str(&text).map_err(|error| unreadable(&text, format!("invalid JSON: {error}")))
}

fn from_yaml(_: &Call, text: String) -> Result<Value> {
    match yaml::parse(&text) {
        // It may stand for a whole document.
        Ok(Value::String(text)) if !crate::known(&text) => Err(Error::unknowable("the text")),
        parsed => parsed.map_err(|error| unreadable(&text, error)),
    }
}

/// Text that does not parse usually came from a command, so it is no mistake in the playbook and may be retried.
fn unreadable(text: &str, why: impl std::fmt::Display) -> Error {
    if crate::known(text) { Error::new(why) } else { Error::unknowable("the text") }
}

fn merge(base: Dynamic, changes: Dynamic, depth: usize) -> Result<Dynamic> {
    if depth > DEEPEST_MERGE {
        return Err(Error::usage(format!("the maps are nested more than {DEEPEST_MERGE} deep")));
    }
    match (base.try_cast::<Map>(), changes.try_cast_result::<Map>()) {
        (Some(mut merged), Ok(changes)) => {
            for (key, change) in changes {
                let base = merged.remove(&key).unwrap_or_default();
                merged.insert(key, merge(base, change, depth + 1)?);
            }
            Ok(merged.into())
        }
        _ if depth == 0 => Err(Error::usage("`merge` takes two maps")),
        (_, changes) => Ok(changes.map_or_else(|other| other, Into::into)),
    }
}
