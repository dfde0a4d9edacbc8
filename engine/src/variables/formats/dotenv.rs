//! `.env` files, as Docker Compose reads them. Every value is text.

use super::cursor::Cursor;
use super::{Entries, Written};
use crate::Result;

pub(super) fn parse(text: &str) -> Result<Written> {
    let (mut at, mut entries) = (Cursor::new(text), Entries::new());
    loop {
        at.take_while(char::is_whitespace);
        if at.rest.is_empty() {
            return Ok(Written::Map(entries));
        }
        if !at.rest.starts_with('#') {
            let start = at;
            let name = name(&mut at).ok_or_else(|| start.error("expected NAME=VALUE"))?;
            let value = value(&mut at, &entries)?;
            start.add(&mut entries, name, value.as_str().into())?;
        }
        let rest = at.rest_of_line().trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            return Err(at.error("there is more after the closing quote"));
        }
    }
}

fn name<'a>(at: &mut Cursor<'a>) -> Option<&'a str> {
    let mut name = at.name();
    if at.skip_spaces() && name == "export" && !at.rest.starts_with('=') {
        name = at.name();
        at.skip_spaces();
    }
    (!name.is_empty() && at.eat("=")).then_some(name)
}

fn value(at: &mut Cursor, earlier: &Entries) -> Result<String> {
    let mut follows_space = at.skip_spaces();
    let opening = *at;
    let unclosed = || opening.error("the quote is never closed");
    if at.eat("'") {
        return at.take_until("'").map(str::to_owned).ok_or_else(unclosed);
    }
    let (is_quoted, mut text) = (at.eat("\""), String::new());
    loop {
        let is_over = at.rest.is_empty() || at.rest.starts_with('\n') || follows_space && at.rest.starts_with('#');
        if !is_quoted && is_over {
            return Ok(text.trim_end().to_owned());
        }
        let character = at.next().ok_or_else(unclosed)?;
        match character {
            '"' if is_quoted => return Ok(text),
            '\\' if is_quoted => {
                let escapes = [("n", '\n'), ("r", '\r'), ("t", '\t'), ("\"", '"'), ("\\", '\\'), ("$", '$')];
                text.push(escapes.into_iter().find(|(letter, _)| at.eat(letter)).map_or('\\', |(_, meant)| meant));
            }
            '$' if at.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '{') => {
                text.push_str(&expansion(at, earlier)?);
            }
            other => text.push(other),
        }
        follows_space = character.is_whitespace();
    }
}

/// What follows a `$`: `NAME`, `{NAME}` or `{NAME:-fallback}`. Tools differ on a name with no value, so it is refused.
fn expansion(at: &mut Cursor, earlier: &Entries) -> Result<String> {
    let start = *at;
    let inner = if at.eat("{") { at.take_until("}") } else { Some(at.take_while(|c| c.is_alphanumeric() || c == '_')) };
    let value = inner.and_then(|inner| {
        let (name, fallback) = inner.split_once(":-").map_or((inner, None), |(name, rest)| (name, Some(rest)));
        let above = earlier.iter().find(|(other, _)| other == name).and_then(|(_, value)| value.text());
        let value = above.map(str::to_owned).or_else(|| std::env::var(name).ok());
        value.filter(|value| !value.is_empty() || fallback.is_none()).or(fallback.map(str::to_owned))
    });
    value.ok_or_else(|| {
        let error = start.error("a `$` names a variable that is set neither above nor in the environment");
        error.hint("for a dollar sign, put the value in single quotes")
    })
}
