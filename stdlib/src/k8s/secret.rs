//! The values in Secrets.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hl_engine::{Cx, Error, Result};
use serde_json::Value;

use super::json::{Fields as _, set, take};

/// Masking a value such as "true" or "5432" would garble all output, and give it away by doing so.
const SHORTEST_MASKED: usize = 6;
/// Keys whose values are names that also appear in the open.
const OPEN_KEYS: [&str; 9] = ["user", "username", "admin-user", "host", "database", "name", "namespace", "type", "id"];

pub fn is_secret(object: &Value) -> bool {
    object.kind() == ("", "Secret")
}

/// Moves `stringData` into `data`. The server never gives it back, and would not drop a key that was taken out of it.
pub fn encode(secret: &mut Value) -> Result<()> {
    for field in ["stringData", "data"] {
        let entries = match &secret[field] {
            Value::Object(entries) => entries,
            Value::Null => continue,
            _ => return Err(Error::usage(format!("`{field}` must be a map"))),
        };
        // The server's own refusal would quote the value.
        if let Some((key, _)) = entries.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
            return Err(Error::usage(format!("`{field}.{key}` must be a string")).hint("put it in quotes"));
        }
    }
    if let Some(Value::Object(entries)) = take(secret, "", "stringData") {
        for (key, value) in entries {
            set(secret, &["data", &key], STANDARD.encode(value.as_str().unwrap_or_default()));
        }
    }
    Ok(())
}

/// The text under a key, which is empty if there is none.
pub fn text(secret: &Value, key: &str) -> String {
    let decoded = STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap_or_default();
    String::from_utf8_lossy(&decoded).into_owned()
}

/// Hides what is under `data`, in both its forms.
pub fn mask(cx: &Cx, secret: &Value) {
    let entries = secret["data"].as_object().into_iter().flatten();
    for (_, value) in entries.filter(|(key, _)| !OPEN_KEYS.contains(&key.as_str())) {
        let encoded = value.as_str().unwrap_or_default();
        let decoded = STANDARD.decode(encoded).unwrap_or_else(|_| encoded.into());
        if decoded.len() >= SHORTEST_MASKED {
            cx.mask(encoded);
            cx.mask(std::str::from_utf8(&decoded).unwrap_or_default());
        }
    }
}
