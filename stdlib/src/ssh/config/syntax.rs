//! One line of an `ssh_config` file.

use hl_engine::{Error, Result};

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    /// In lower case.
    pub keyword: String,
    pub rest: &'a str,
}

impl<'a> Line<'a> {
    /// `None` for a blank line or a comment.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let (keyword, rest) = text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len()));
        let rest = rest.trim_start();
        let rest = rest.strip_prefix('=').unwrap_or(rest).trim_start();
        (!text.is_empty() && !text.starts_with('#')).then(|| Self { keyword: keyword.to_ascii_lowercase(), rest })
    }

    /// At least one. A backslash escapes only a quote, a space or itself, so a Windows path needs no care.
    pub fn words(&self) -> Result<Vec<String>> {
        let (mut words, mut chars) = (Vec::new(), self.rest.chars().peekable());
        loop {
            while chars.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
            if matches!(chars.peek(), None | Some('#')) {
                return if words.is_empty() { Err(Error::usage("it has no value")) } else { Ok(words) };
            }
            let (mut word, mut quote) = (String::new(), None);
            while let Some(c) = chars.next() {
                let is_escaped = |next: &char| matches!(next, '\'' | '"' | '\\') || (quote.is_none() && *next == ' ');
                match (c, quote) {
                    ('\\', _) => word.push(chars.next_if(is_escaped).unwrap_or(c)),
                    (' ' | '\t', None) => break,
                    ('"' | '\'', None) => quote = Some(c),
                    _ if quote == Some(c) => quote = None,
                    _ => word.push(c),
                }
            }
            if quote.is_some() {
                return Err(Error::usage("a quote is not closed"));
            }
            words.push(word);
        }
    }
}

/// Puts in `${VARIABLE}`s, if `variables`, and the value of each `%` token.
pub fn expand(text: &str, variables: bool, token: impl Fn(char) -> Option<String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text.chars());
    while let Some(c) = rest.next() {
        let variable = rest.as_str().strip_prefix('{').and_then(|after| after.split_once('}'));
        match (c, variable) {
            ('%', _) => match rest.next() {
                Some('%') => expanded.push('%'),
                letter => expanded.extend([letter.and_then(&token).ok_or_else(|| {
                    Error::usage(format!("`%{}` in `{text}` is not supported", String::from_iter(letter)))
                })?]),
            },
            ('$', Some((name, after))) if variables => {
                let unset = |_| Error::usage(format!("`{text}` needs the variable {name}, which is not set"));
                expanded.push_str(&std::env::var(name).map_err(unset)?);
                rest = after.chars();
            }
            _ => expanded.push(c),
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_are_split_as_openssh_splits_them() {
        for (text, words) in [
            ("  HOST a\tb # c", &["a", "b"][..]),
            ("Host=a", &["a"]),
            ("Host = a#b\r", &["a#b"]),
            (r#"Host "a b"c 'd"' e\ f"#, &["a bc", "d\"", "e f"]),
            (r"Host C:\keys\id", &[r"C:\keys\id"]),
        ] {
            let line = Line::parse(text).unwrap();
            assert_eq!(
                (line.keyword.as_str(), line.words().unwrap()),
                ("host", words.iter().map(|w| w.to_string()).collect())
            );
        }
        assert_eq!(Line::parse("  # Host a"), None);
        assert!(Line::parse("Host \"a").unwrap().words().is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn quoted_words_come_back(words in prop::collection::vec(r#"[a-c #='"\\é]{0,6}"#, 1..4)) {
            let quoted = words.iter().map(|word| format!(" \"{}\"", word.replace('\\', r"\\").replace('"', "\\\"")));
            let text = format!("Key{}", String::from_iter(quoted));
            prop_assert_eq!(Line::parse(&text).unwrap().words().unwrap(), words);
        }

        #[test]
        fn doubled_percent_signs_come_back(text in "[h%${}é]{0,10}") {
            prop_assert_eq!(expand(&text.replace('%', "%%"), false, |_| None).unwrap(), text);
        }
    }
}
