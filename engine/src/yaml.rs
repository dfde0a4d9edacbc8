//! YAML to and from JSON values, read as YAML 1.1 tools read it: `yes` is true and `0644` is octal.

use serde_json::Value;

use crate::{Context as _, Error, Result};

/// Every document in `text`, leaving out empty ones.
pub fn parse_all(text: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        // A snippet would show the lines around the mistake, which may hold secrets.
        with_snippet: false,
        // The default budget refuses the large schemas that real bundles of manifests carry.
        budget: serde_saphyr::budget! {
            max_events: 50_000_000,
            max_nodes: 20_000_000,
            max_documents: 100_000,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| Error::usage(format!("invalid YAML: {error}")))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// The one document in `text`, or null if there is none.
pub fn parse(text: &str) -> Result<Value> {
    let mut documents = parse_all(text)?;
    match documents.len() {
        0 | 1 => Ok(documents.pop().unwrap_or_default()),
        count => Err(Error::usage(format!("expected one YAML document, found {count}"))),
    }
}

/// One document.
pub fn print(value: &Value) -> Result<String> {
    serde_saphyr::to_string(value).context("cannot write YAML")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_yaml_1_1() {
        let parsed = parse("mode: 0644\non: yes\nversion: '1.30'\n").unwrap();
        assert_eq!(parsed, json!({ "mode": 420, "on": true, "version": "1.30" }));
    }

    #[test]
    fn skips_empty_documents() {
        assert_eq!(parse_all("---\n# nothing\n---\na: 1\n---\n").unwrap(), [json!({ "a": 1 })]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_stays_text(text in "yes|no|on|null|~|0[0-7]{3}|[0-9]\\.[0-9]0|[ -~\n]{0,30}|\\PC{0,10}") {
            let value = json!({ "key": text, "list": [text] });
            prop_assert_eq!(parse(&print(&value).unwrap()).unwrap(), value);
        }
    }
}
