//! Writes the `.d.rhai` files from which an editor's Rhai language server completes names and shows their docs.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::{Kind, Library, Parameter, reference, schema};

pub(super) fn files(library: &Library) -> Vec<(String, String)> {
    let mut modules: BTreeMap<Option<&str>, String> = BTreeMap::new();
    for function in &library.functions {
        let doc = reference::of_function(library, function).markdown();
        let parameters: Vec<String> = function.parameters.iter().map(|it| parameter(library, it)).collect();
        // The format has no optional arguments, so each way to call it is a function of its own.
        for arity in function.arities() {
            let given = function.align(vec![(); arity]).into_iter().zip(&parameters);
            let given: Vec<&str> = given.filter_map(|(given, text)| given.map(|()| text.as_str())).collect();
            let head = format!("{}({})", function.name, given.join(", "));
            define(modules.entry(function.module).or_default(), &doc, &head, result(library, &function.gives));
        }
    }
    for object in library.object_types() {
        for field in &object.fields {
            let head = format!("get {}(object: {})", field.name, object.name);
            define(modules.entry(None).or_default(), field.doc, &head, result(library, &field.gives));
        }
    }
    let file = |(module, text): (Option<&str>, String)| match module {
        Some(name) => (format!("{name}.d.rhai"), format!("module {name};\n{text}")),
        None => ("hl.d.rhai".to_owned(), format!("module static;\n{text}")),
    };
    modules.into_iter().map(file).collect()
}

fn define(file: &mut String, doc: &str, head: &str, result: &str) {
    for line in doc.lines() {
        let _ = write!(file, "\n{}", format!("/// {line}").trim_end());
    }
    let _ = writeln!(file, "\nfn {head} -> {result};");
}

fn parameter(library: &Library, parameter: &Parameter) -> String {
    let schema = (parameter.shape.schema)();
    let schema = schema::unwrap(&schema);
    let object = library.objects.values().find(|object| schema["title"] == object.name);
    let kind = match (object, schema::json_type(schema)) {
        (Some(object), _) => object.name,
        _ if schema["title"] == schema::CLOSURE => "FnPtr",
        (_, Some("string")) => "String",
        (_, Some("integer")) => "int",
        (_, Some("boolean")) => "bool",
        (_, Some("array")) => "Array",
        (_, Some("object")) => "Map",
        _ => "?",
    };
    format!("{}: {kind}", parameter.name.to_lowercase())
}

fn result(library: &Library, kind: &Kind) -> &'static str {
    match kind {
        Kind::Unknown => "?",
        Kind::Text => "String",
        Kind::Array(_) => "Array",
        Kind::Object(id) => library.object_type(*id).map_or("?", |object| object.name),
    }
}
