//! JSON and Terraform's `.tfvars`, whose values are JSON's with comments, bare keys and trailing commas.
//!
//! The crates for them forget how a number was spelled, and let a repeated key pass.

use serde_json::{Number, Value};

use super::cursor::Cursor;
use super::{Entries, Written};
use crate::Result;

const DEEPEST: usize = 64;

pub(super) fn parse_json(text: &str) -> Result<Written> {
    let mut parser = Parser { at: Cursor::new(text), terraform: false };
    let mut document = || {
        parser.skip()?;
        let value = if parser.at.rest.is_empty() { Value::Null.into() } else { parser.value(0)? };
        parser.skip()?;
        if parser.at.rest.is_empty() { Ok(value) } else { Err(parser.at.error("expected nothing more")) }
    };
    document().map_err(|error| error.context("invalid JSON"))
}

pub(super) fn parse_tfvars(text: &str) -> Result<Written> {
    Parser { at: Cursor::new(text), terraform: true }.entries(0, None)
}

struct Parser<'a> {
    at: Cursor<'a>,
    terraform: bool,
}

impl Parser<'_> {
    /// Passes spaces and comments, and tells whether a line ended among them.
    fn skip(&mut self) -> Result<bool> {
        let mut has_ended = false;
        loop {
            has_ended |= self.at.take_while(char::is_whitespace).contains('\n');
            if self.at.eat("#") || self.at.eat("//") {
                self.at.rest_of_line();
            } else if self.at.eat("/*") {
                has_ended |= self.at.take_until("*/").ok_or_else(|| self.at.error("`/*` never ends"))?.contains('\n');
            } else {
                return Ok(has_ended);
            }
        }
    }

    fn value(&mut self, depth: usize) -> Result<Written> {
        if depth > DEEPEST {
            Err(self.at.error(format!("it is nested more than {DEEPEST} deep")))
        } else if self.at.eat("{") {
            self.entries(depth, Some("}"))
        } else if self.at.eat("[") {
            self.items(depth)
        } else if self.at.eat("\"") {
            Ok(self.string()?.as_str().into())
        } else if self.terraform && self.at.eat("<<") {
            Ok(self.heredoc()?.as_str().into())
        } else {
            self.word()
        }
    }

    /// Up to `end`, or else to the end of the text.
    fn entries(&mut self, depth: usize, end: Option<&str>) -> Result<Written> {
        let (opening, mut entries, mut is_apart) = (self.at, Entries::new(), true);
        loop {
            self.skip()?;
            match end {
                Some(end) if self.at.eat(end) => return Ok(Written::Map(entries)),
                Some(_) if self.at.rest.is_empty() => return Err(opening.error("`{` is never closed")),
                None if self.at.rest.is_empty() => return Ok(Written::Map(entries)),
                _ if !is_apart => return Err(self.at.error("expected a comma or a new line")),
                _ => {}
            }
            let start = self.at;
            let name = if self.at.eat("\"") { Some(self.string()?) } else { None };
            let name = name.or_else(|| Some(self.at.name().to_owned()).filter(|name| !name.is_empty()));
            let name = name.ok_or_else(|| start.error("expected a name, bare or in double quotes"))?;
            self.skip()?;
            if !self.at.eat("=") && !self.at.eat(":") {
                return Err(
                    start.error(format!("expected `{}` after the name", if self.terraform { '=' } else { ':' }))
                );
            }
            self.skip()?;
            start.add(&mut entries, &name, self.value(depth + 1)?)?;
            is_apart = self.skip()? | self.at.eat(",");
        }
    }

    fn items(&mut self, depth: usize) -> Result<Written> {
        let (opening, mut items, mut is_apart) = (self.at, Vec::new(), true);
        loop {
            self.skip()?;
            match self.at.eat("]") {
                true => return Ok(Written::List(items)),
                _ if self.at.rest.is_empty() => return Err(opening.error("`[` is never closed")),
                _ if !is_apart => return Err(self.at.error("expected a comma or `]`")),
                _ => items.push(self.value(depth + 1)?),
            }
            self.skip()?;
            is_apart = self.at.eat(",");
        }
    }

    fn word(&mut self) -> Result<Written> {
        let word = self.at.take_while(|c| c.is_alphanumeric() || "+-._".contains(c));
        let fraction = || word.parse().ok().and_then(Number::from_f64);
        let value = match word.to_ascii_lowercase().as_str() {
            "true" => Some(true.into()),
            "false" => Some(false.into()),
            "null" => Some(Value::Null),
            _ => word.parse::<i64>().ok().map(Number::from).or_else(fraction).map(Value::Number),
        };
        let value = value.ok_or_else(|| self.at.error("expected a value; text goes in double quotes"))?;
        Ok(Written::spelled(value, word))
    }

    fn string(&mut self) -> Result<String> {
        let mut text = String::new();
        loop {
            text.push_str(self.at.take_while(|c| !matches!(c, '"' | '\\' | '\n')));
            let here = self.at;
            match self.at.next() {
                Some('"') => return self.without_template(text),
                Some('\\') => text.push(self.escape().ok_or_else(|| {
                    here.error("a backslash starts no valid escape").hint("write each backslash of a path twice")
                })?),
                _ => return Err(here.error("the quote is never closed")),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        match self.at.next()? {
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            'U' => char::from_u32(self.hexadecimal(8)?),
            'u' => match self.hexadecimal(4)? {
                high @ 0xd800..0xdc00 if self.at.eat("\\u") => {
                    char::decode_utf16([high as u16, self.hexadecimal(4)? as u16]).next()?.ok()
                }
                code => char::from_u32(code),
            },
            other => matches!(other, '"' | '\\' | '/').then_some(other),
        }
    }

    fn hexadecimal(&mut self, digits: usize) -> Option<u32> {
        (0..digits).try_fold(0, |code, _| Some(code << 4 | self.at.next()?.to_digit(16)?))
    }

    fn heredoc(&mut self) -> Result<String> {
        let (opening, is_indented, marker) = (self.at, self.at.eat("-"), self.at.rest_of_line().trim());
        let mut lines = Vec::new();
        loop {
            if !self.at.eat("\n") {
                return Err(opening.error("`<<` has no line that ends it"));
            }
            match self.at.rest_of_line() {
                line if line.trim() == marker => break,
                line => lines.push(line),
            }
        }
        let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let shared = lines.iter().filter(|line| !line.trim().is_empty()).map(indent).min().filter(|_| is_indented);
        let lines = lines.iter().flat_map(|line| [line.get(shared.unwrap_or(0)..).unwrap_or_default(), "\n"]);
        self.without_template(lines.collect())
    }

    fn without_template(&self, text: String) -> Result<String> {
        if !self.terraform {
            return Ok(text);
        }
        let bare = text.replace("$${", " ").replace("%%{", " ");
        if bare.contains("${") || bare.contains("%{") {
            return Err(self
                .at
                .error("a variable file cannot hold an expression")
                .hint("for the text `${`, write `$${`"));
        }
        Ok(text.replace("$${", "${").replace("%%{", "%{"))
    }
}
