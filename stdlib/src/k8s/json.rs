//! Reads what a server sent, whatever its shape. What is missing or of another type reads as empty.

use serde_json::Value;

/// Each method takes a JSON pointer, such as `/metadata/name`.
pub trait Fields {
    fn at(&self, pointer: &str) -> &Value;

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn count(&self, pointer: &str) -> u64 {
        self.at(pointer).as_u64().unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map(Vec::as_slice).unwrap_or_default()
    }

    fn has(&self, pointer: &str) -> bool {
        !self.at(pointer).is_null()
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// The API group and the kind.
    fn kind(&self) -> (&str, &str) {
        (group_of(self.text("/apiVersion")), self.text("/kind"))
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.at("/metadata/labels")[name].as_str()
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.at("/metadata/annotations")[name].as_str()
    }

    fn is_terminating(&self) -> bool {
        self.has("/metadata/deletionTimestamp")
    }
}

impl Fields for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// The core group's name is empty.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Sets a field, making maps of whatever is on the way to it.
pub fn set(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    let slot = path.iter().fold(object, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Null;
        }
        &mut parent[key]
    });
    *slot = value.into();
}

/// Takes a field out of the map at `pointer`.
pub fn take(object: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    object.pointer_mut(pointer)?.as_object_mut()?.shift_remove(key)
}
