//! Writes the reference from the declarations.

use std::fmt::Write as _;

use serde::Serialize;

use super::schema::options;
use super::{Function, Kind, Library, ObjectType};

/// What the reference says of one function or type.
#[derive(Serialize)]
pub struct Topic {
    /// Such as `step`, `helm::release`, `Host.file` or `Host`.
    pub name: String,
    /// The module or type that a function belongs to.
    pub group: Option<&'static str>,
    /// A function's signature, or a type's name.
    pub title: &'static str,
    /// What it does or is, in Markdown.
    pub doc: String,
    /// Its options or fields.
    pub tables: Vec<Table>,
    /// A playbook that uses it. A type has none.
    pub example: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Table {
    pub headings: Vec<String>,
    /// The first cell of each is a name.
    pub rows: Vec<Vec<String>>,
}

pub(super) fn topics(library: &Library) -> Vec<Topic> {
    let functions = library.functions.iter().map(|function| of_function(library, function));
    functions.chain(library.object_types().into_iter().map(of_type)).collect()
}

pub(super) fn of_function(library: &Library, function: &Function) -> Topic {
    let table = |parameter: &super::Parameter| Table {
        headings: vec![format!("In `{}`", parameter.name), "Type".to_owned(), "Meaning".to_owned()],
        rows: (options(&(parameter.shape.schema)(), "").into_iter())
            .map(|option| vec![option.name, option.kind, option.doc])
            .collect(),
    };
    let object = |id| library.object_type(id).map(|object| object.name);
    let result = match &function.gives {
        Kind::Object(id) => object(*id).map(|name| format!(" The result's type is `{name}`.")),
        Kind::Array(item) if let Kind::Object(id) = **item => {
            object(id).map(|name| format!(" The result is an array of `{name}`."))
        }
        _ => None,
    };
    Topic {
        name: function.signature.split('(').next().unwrap_or_default().to_owned(),
        group: function.module.or(function.receiver),
        title: function.signature,
        doc: format!("{}{}", function.doc, result.filter(|_| !function.doc.is_empty()).unwrap_or_default()),
        tables: function.parameters.iter().map(table).filter(|table| !table.rows.is_empty()).collect(),
        example: Some(function.example),
    }
}

fn of_type(object: &ObjectType) -> Topic {
    let rows = object.fields.iter().map(|field| vec![field.name.to_owned(), field.doc.to_owned()]).collect();
    Topic {
        name: object.name.to_owned(),
        group: None,
        title: object.name,
        doc: object.doc.to_owned(),
        tables: vec![Table { headings: vec!["Field".to_owned(), "Meaning".to_owned()], rows }],
        example: None,
    }
}

pub(super) fn markdown(library: &Library) -> String {
    let (mut functions, mut types) = (String::new(), String::new());
    for topic in topics(library) {
        let _ = match topic.example {
            Some(_) => write!(functions, "\n### `{}`\n\n{}", topic.title, topic.markdown()),
            None => write!(types, "\n### {}\n\n{}", topic.title, topic.markdown()),
        };
    }
    format!("## Functions\n{functions}\n## Types\n{types}")
}

impl Topic {
    /// All but the title.
    pub(super) fn markdown(&self) -> String {
        let mut text = format!("{}\n", self.doc);
        for Table { headings, rows } in &self.tables {
            let _ = writeln!(text, "\n| {} |\n{}|", headings.join(" | "), "|---".repeat(headings.len()));
            for (name, cells) in rows.iter().filter_map(|row| row.split_first()) {
                let cells: Vec<String> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
                let _ = writeln!(text, "| `{name}` | {} |", cells.join(" | "));
            }
        }
        text.extend(self.example.map(|example| format!("\n```rhai\n{example}\n```\n")));
        text
    }
}
