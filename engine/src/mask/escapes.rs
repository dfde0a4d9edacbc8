//! Finds a text however its characters are escaped.
//!
//! Encoders leave letters and digits alone, and disagree on all else: which characters to escape, and in which case.
//! So each character is matched on its own.

use std::collections::HashMap;
use std::ops::Range;

/// JSON within JSON has three before a quote.
const MOST_BACKSLASHES: usize = 3;

/// The ways to write each character.
#[derive(Default)]
pub(super) struct Escapes(HashMap<char, Vec<String>>);

impl Escapes {
    /// Prepares to find `wanted`.
    pub fn learn(&mut self, wanted: &str) {
        for character in wanted.chars().filter(|c| !c.is_ascii_alphanumeric()) {
            self.0.entry(character).or_insert_with(|| escapes(character));
        }
    }

    pub fn find(&self, wanted: &str, text: &str) -> Vec<Range<usize>> {
        let longest_word = wanted.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|word| word.len());
        let (Some(word), Some(first)) = (longest_word, wanted.chars().next()) else { return Vec::new() };
        if word == wanted {
            return text.match_indices(wanted).map(|(start, _)| start..start + wanted.len()).collect();
        }
        if !text.contains(word) {
            return Vec::new();
        }
        let may_start = |c| c == first || !first.is_ascii_alphanumeric() && matches!(c, '%' | '\\' | '&' | '+' | '\r');
        let starts = text.match_indices(may_start).map(|(start, _)| start);
        starts.filter_map(|start| Some(start..self.end(wanted, text, start)?)).collect()
    }

    /// A `%` may be itself or start `%25`, so every reading is followed.
    fn end(&self, wanted: &str, text: &str, start: usize) -> Option<usize> {
        let mut ends = vec![start];
        for character in wanted.chars() {
            let mut next = Vec::new();
            for at in ends {
                next.extend(text[at..].starts_with(character).then(|| at + character.len_utf8()));
                let is_here = |it: &&String| text.get(at..at + it.len()).is_some_and(|is| is.eq_ignore_ascii_case(it));
                next.extend(self.0.get(&character).into_iter().flatten().filter(is_here).map(|it| at + it.len()));
            }
            next.sort_unstable();
            next.dedup();
            ends = Some(next).filter(|next| !next.is_empty())?;
        }
        ends.pop()
    }
}

fn escapes(character: char) -> Vec<String> {
    let (code, text) = (u32::from(character), character.to_string());
    let bytes = |prefix: &str| text.bytes().map(|byte| format!("{prefix}{byte:02x}")).collect::<String>();
    let (letter, others): (char, &[&str]) = match character {
        '\n' => ('n', &["\r\n"]),
        '\r' => ('r', &[]),
        '\t' => ('t', &[]),
        '\u{8}' => ('b', &[]),
        '\u{c}' => ('f', &[]),
        ' ' => (' ', &["+"]),
        '\'' => ('\'', &[r"'\''", r"'\\''", "'\"'\"'", "''", "&apos;"]),
        '"' => ('"', &["&quot;", "\"\""]),
        '&' => ('&', &["&amp;"]),
        '<' => ('<', &["&lt;"]),
        '>' => ('>', &["&gt;"]),
        other => (other, &[]),
    };
    let mut all = vec![bytes("%"), bytes("%25"), format!("&#{code};"), format!("&#x{code:x};")];
    all.extend(others.iter().map(|other| (*other).to_owned()));
    for slashes in (1..=MOST_BACKSLASHES).map(|count| "\\".repeat(count)) {
        all.push(text.encode_utf16().map(|unit| format!("{slashes}u{unit:04x}")).collect());
        all.extend([format!("{slashes}{letter}"), format!("{slashes}u{{{code:x}}}"), bytes(&format!("{slashes}x"))]);
    }
    all
}
