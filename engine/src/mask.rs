//! Keeps secrets out of text. Events can only hold [`Masked`] text, and only a [`Masker`] makes it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::Deref;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const MASK: &str = "********";
/// A derived form shorter than this would match innocent text.
pub(crate) const SHORTEST_FRAGMENT: usize = 8;

/// Text with every known secret hidden.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Masked(String);

impl Masked {
    /// The last `count` lines, with a first line that says how many were left out.
    pub(crate) fn tail(&self, count: usize) -> Self {
        const LONGEST_LINE: usize = 2000;
        let lines: Vec<&str> = self.0.trim_end().lines().collect();
        let skipped = lines.len().saturating_sub(count);
        let note = (skipped > 0).then(|| format!("({skipped} earlier lines not shown)"));
        let kept = lines[skipped..].iter().map(|line| match line.char_indices().nth(LONGEST_LINE) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => (*line).to_owned(),
        });
        Self(note.into_iter().chain(kept).collect::<Vec<_>>().join("\n"))
    }
}

impl Deref for Masked {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Display for Masked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Default)]
pub(crate) struct Masker {
    forms: BTreeSet<String>,
}

impl Masker {
    /// Hides `secret` from now on, also in the forms that it takes on its way to a system.
    pub fn add(&mut self, secret: &str) {
        let debug = format!("{secret:?}");
        let json = Value::from(secret).to_string();
        let whole = [secret, secret.trim(), &debug[1..debug.len() - 1], &json[1..json.len() - 1]].map(str::to_owned);
        let quoted = [secret.replace('\'', r"'\''"), secret.replace('\'', "''")];
        // Output is streamed a line at a time, so the lines of a key count on their own.
        let fragments = secret.lines().map(|line| line.trim().to_owned()).chain([STANDARD_NO_PAD.encode(secret)]);
        self.forms.extend(whole.into_iter().chain(quoted).filter(|form| !form.trim().is_empty()));
        self.forms.extend(fragments.filter(|form| form.len() >= SHORTEST_FRAGMENT));
    }

    /// Hides each text in `value` that would not yet read as it does in `masked`.
    pub fn add_hidden(&mut self, value: &Value, masked: &Value) {
        match value {
            Value::String(text) if *masked != *self.mask(text) => self.add(text),
            Value::Array(items) => {
                items.iter().zip(0..).for_each(|(item, index)| self.add_hidden(item, &masked[index]))
            }
            Value::Object(map) => map.iter().for_each(|(key, item)| self.add_hidden(item, &masked[key])),
            _ => {}
        }
    }

    pub fn mask(&self, text: &str) -> Masked {
        // Secrets may overlap, so find every match in the original before replacing any.
        let mut spans: Vec<(usize, usize)> = self
            .forms
            .iter()
            .flat_map(|form| text.match_indices(form.as_str()).map(|(start, found)| (start, start + found.len())))
            .collect();
        spans.sort_unstable();
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for (start, end) in spans {
            if start >= done {
                masked.push_str(&text[done..start]);
                masked.push_str(MASK);
            }
            done = done.max(end);
        }
        masked.push_str(&text[done..]);
        Masked(crate::plan::spell_out(&masked))
    }

    pub fn mask_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).0.into(),
            Value::Array(items) => items.iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, item)| (self.mask(key).0, self.mask_value(item))).collect(),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn masked(secrets: &[&str], text: &str) -> String {
        let mut masker = Masker::default();
        secrets.iter().for_each(|secret| masker.add(secret));
        masker.mask(text).0
    }

    #[test]
    fn overlapping_secrets_leave_no_remainder() {
        assert_eq!(masked(&["abcdef", "defghi"], "<abcdefghi>"), "<********>");
    }

    #[test]
    fn encoded_forms_and_single_lines_are_hidden() {
        assert_eq!(masked(&["it's \"x\""], r#"'it'\''s "x"' "it's \"x\"""#), "'********' \"********\"");
        assert_eq!(masked(&["hunter2hunter2"], "aHVudGVyMmh1bnRlcjI="), "********=");
        assert_eq!(masked(&["first line\nsecond line\n"], "> second line"), "> ********");
    }

    #[test]
    fn an_empty_secret_hides_nothing() {
        assert_eq!(masked(&["", " "], "a b"), "a b");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_secret_never_survives(secret in "[^*\\s]{1,12}", before in ".{0,20}", after in ".{0,20}") {
            let text = format!("{before}{secret}{after}{secret}");
            prop_assert!(!masked(&[&secret], &text).contains(&secret));
        }
    }
}
