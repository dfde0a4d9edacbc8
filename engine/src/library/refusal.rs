//! Words serde's refusal of an argument for someone who writes Rhai.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

use crate::{Error, Result};

type Cause = serde_path_to_error::Error<serde_json::Error>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    UnknownKey,
    MissingKey,
    /// No value of this type would do.
    Type,
    Value,
}

pub(crate) struct Refusal {
    pub flaw: Flaw,
    /// How many keys and indexes lead to the value at fault.
    pub depth: usize,
    pub error: Error,
}

pub(crate) fn parse<T: DeserializeOwned>(json: &Value) -> Result<T> {
    serde_path_to_error::deserialize(json).map_err(|cause| explain(json, &cause).error)
}

pub(super) fn of<T: DeserializeOwned>(json: &Value) -> Option<Refusal> {
    serde_path_to_error::deserialize::<_, T>(json).err().map(|cause| explain(json, &cause))
}

fn explain(json: &Value, cause: &Cause) -> Refusal {
    let (path, message) = (cause.path().to_string(), cause.inner().to_string());
    let flaw = match message.as_str() {
        text if text.starts_with("unknown field") => Flaw::UnknownKey,
        text if text.starts_with("missing field") => Flaw::MissingKey,
        text if text.starts_with("invalid type") || text.ends_with("expected a string or a blob") => Flaw::Type,
        _ => Flaw::Value,
    };
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let placed = |text: String| Error::usage(if path == "." { text } else { format!("`{path}`: {text}") });
    let error = match (flaw, quoted.as_slice()) {
        (Flaw::Type | Flaw::Value, _) if !crate::plan::known_value(culprit(json, cause.path())) => {
            Error::unknowable(if path == "." { "it".to_owned() } else { format!("`{path}`") })
        }
        (Flaw::UnknownKey, [given, valid @ ..]) => Error::usage(format!("there is no option `{path}`"))
            .suggest(given, valid.iter().copied())
            .hint(format!("the options are {}", valid.join(", "))),
        (_, [given, valid @ ..]) if message.starts_with("unknown variant") => {
            placed(reworded(&message)).suggest(given, valid.iter().copied())
        }
        _ => placed(reworded(&message)),
    };
    Refusal { flaw, depth: cause.path().iter().count(), error }
}

fn reworded(message: &str) -> String {
    let message = [("missing field", "missing option"), ("invalid type: ", "found "), ("invalid value: ", "found ")]
        .into_iter()
        .chain([("found null", "found ()"), ("a sequence", "an array"), ("sequence", "an array")])
        .chain([("unknown variant", "unknown choice")])
        .fold(message.to_owned(), |text, (from, to)| text.replacen(from, to, 1));
    let Some((found, wanted)) = message.rsplit_once(", expected ") else { return message };
    let wanted = match wanted {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number in range",
        "a nonzero u16" => "a whole number from 1 to 65535",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        _ if wanted.starts_with("a nonzero u") => "a whole number above 0",
        _ if wanted.starts_with("struct ") => "a map of options",
        _ => wanted,
    };
    format!("{found}, expected {wanted}")
}

fn culprit<'a>(json: &'a Value, path: &Path) -> &'a Value {
    path.iter().fold(json, |json, segment| match segment {
        Segment::Seq { index } => &json[index],
        Segment::Map { key } => &json[key],
        _ => json,
    })
}
