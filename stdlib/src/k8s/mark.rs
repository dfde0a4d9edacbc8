//! A stack's mark, as labels.

use hl_engine::Mark;
use serde_json::Value;

use super::json::{Fields as _, set};

pub const STACK: &str = "hl/stack";
pub const STACK_ID: &str = "hl/stack-id";

pub fn labels(mark: &Mark) -> [(&'static str, String); 2] {
    [(STACK, mark.stack.clone()), (STACK_ID, mark.id.clone())]
}

pub fn put_on(object: &mut Value, mark: &Mark) {
    for (label, value) in labels(mark) {
        set(object, &["metadata", "labels", label], value);
    }
}

/// Makes a merge patch take the mark off.
pub fn take_off(patch: &mut Value) {
    for label in [STACK, STACK_ID] {
        set(patch, &["metadata", "labels", label], Value::Null);
    }
}

pub fn of(object: &Value) -> Option<Mark> {
    Some(Mark { stack: object.label(STACK).unwrap_or_default().to_owned(), id: object.label(STACK_ID)?.to_owned() })
}

pub fn is_on(object: &Value, mark: &Mark) -> bool {
    object.label(STACK_ID) == Some(&mark.id)
}
