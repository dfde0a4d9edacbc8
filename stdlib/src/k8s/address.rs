//! Where an object is in the API.

use std::fmt::{self, Display};
use std::str::FromStr;

use hl_engine::parsed_from_text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::escape;
use super::discovery::Kind;
use super::json::{Fields as _, set};

/// An object's or a namespace's name. Each kind has rules of its own; these keep a path from meaning something else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub String);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "" => Err("a name cannot be empty".to_owned()),
            _ if matches!(text, "." | "..") || text.contains(['/', '%']) => {
                Err(format!("`{text}` cannot name anything in Kubernetes"))
            }
            _ => Ok(Self(text.to_owned())),
        }
    }
}

parsed_from_text!(Name, "a name");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub kind: Kind,
    /// Given exactly if the kind is namespaced.
    pub namespace: Option<String>,
    pub name: String,
}

impl Address {
    /// `namespace` counts only for a kind that is namespaced.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { namespace: kind.namespaced.then(|| namespace.to_owned()), kind, name: name.to_owned() }
    }

    /// `namespace` is for a manifest that names none.
    pub fn of(kind: Kind, manifest: &Value, namespace: &str) -> Self {
        let own = Some(manifest.text("/metadata/namespace")).filter(|own| !own.is_empty());
        Self::new(kind, own.unwrap_or(namespace), manifest.name())
    }

    pub fn collection(&self) -> String {
        self.kind.collection(self.namespace.as_deref())
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), escape(&self.name))
    }

    /// `fields`, with the kind and the name that make them a manifest of this object.
    pub fn manifest(&self, mut fields: Value) -> Value {
        set(&mut fields, &["apiVersion"], self.kind.api_version.as_str());
        set(&mut fields, &["kind"], self.kind.name.as_str());
        set(&mut fields, &["metadata", "name"], self.name.as_str());
        fields
    }

    /// The same for every version of the object's API.
    pub fn id(&self) -> String {
        id(self.kind.group(), &self.kind.name, self.namespace.as_deref(), &self.name)
    }
}

/// A kind that needs no discovery: its API version, its name and its plural.
#[derive(Clone, Copy)]
pub struct Known(pub &'static str, pub &'static str, pub &'static str);

impl Known {
    pub const SECRET: Self = Self("v1", "Secret", "secrets");

    /// An object in a namespace.
    pub fn at(self, namespace: &str, name: &str) -> Address {
        Address::new(self.kind(true), namespace, name)
    }

    /// An object of the whole cluster.
    pub fn named(self, name: &str) -> Address {
        Address::new(self.kind(false), "", name)
    }

    pub fn collection(self, namespace: Option<&str>) -> String {
        self.kind(true).collection(namespace)
    }

    fn kind(self, namespaced: bool) -> Kind {
        Kind { api_version: self.0.to_owned(), name: self.1.to_owned(), plural: self.2.to_owned(), namespaced }
    }
}

pub(super) fn id(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> String {
    title(format!("{kind}.{group}").trim_end_matches('.'), namespace, name)
}

/// How an object reads on a line, such as "Deployment web/shop".
pub(super) fn title(kind: &str, namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| format!("{kind} {name}"), |namespace| format!("{kind} {namespace}/{name}"))
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&title(&self.kind.name, self.namespace.as_deref(), &self.name))
    }
}

/// An object as a playbook names it. Its kind may be one that the cluster does not have yet.
pub struct Reference {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&title(&self.kind, self.namespace.as_deref(), &self.name))
    }
}
