//! A position in a text that is being parsed.

use std::fmt::Display;

use super::{Entries, Written};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text }
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// What comes before `end`, which is passed too.
    pub fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end)?;
        Some(taken)
    }

    pub fn rest_of_line(&mut self) -> &'a str {
        self.take_while(|c| c != '\n')
    }

    pub fn skip_spaces(&mut self) -> bool {
        !self.take_while(|c| c.is_whitespace() && c != '\n').is_empty()
    }

    pub fn name(&mut self) -> &'a str {
        self.take_while(|c| c.is_alphanumeric() || "_-.".contains(c))
    }

    /// Adds an entry whose name began here.
    pub fn add(&self, entries: &mut Entries, name: &str, value: Written) -> Result<()> {
        if entries.iter().any(|(other, _)| other == name) {
            return Err(self.error(format!("`{name}` is given twice")));
        }
        entries.push((name.to_owned(), value));
        Ok(())
    }

    pub fn error(&self, what: impl Display) -> Error {
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        Error::usage(format!("line {line}: {what}"))
    }
}
