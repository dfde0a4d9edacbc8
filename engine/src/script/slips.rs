//! Explains a syntax error, which is most often a habit from another language.

use rhai::{LexError, ParseError, ParseErrorType, Token};

use super::limits::DEEPEST_EXPRESSION;
use crate::Error;
use crate::error::Location;

/// Words of other languages, and what Rhai has in their place.
const FOREIGN: [(&[&str], &str); 9] = [
    (&["null", "nil", "void"], "`()`"),
    (&["var"], "`let`"),
    (&["def", "function", "func"], "`fn`"),
    (&["elif", "elsif", "elseif"], "`else if`"),
    (&["and"], "`&&`"),
    (&["or"], "`||`"),
    (&["not"], "`!`"),
    (&["match", "case"], "`switch`"),
    (&["use"], "`import \"path\" as name;`"),
];

pub(super) fn explain(error: &ParseError, mut at: Option<Location>, text: &str) -> Error {
    let lines: Vec<&str> = text.lines().collect();
    let (row, column) = at.as_ref().map_or((0, 0), |at| (at.line.saturating_sub(1), at.column.saturating_sub(1)));
    let line = lines.get(row).copied().unwrap_or_default();
    let (before, rest) = line.split_at(line.char_indices().nth(column).map_or(line.len(), |(index, _)| index));
    let advice = advice(error.err_type(), before.trim_end(), rest);

    // Rhai points at what follows a missing `;` or `,`, which may be lines further down.
    if let (ParseErrorType::MissingToken(token, _), Some(at), None) = (error.err_type(), &mut at, &advice)
        && matches!(token.as_str(), ";" | ",")
        && before.trim().is_empty()
        && let Some(previous) =
            lines.iter().take(row).rposition(|it| !it.trim().is_empty() && !it.trim().starts_with("//"))
    {
        (at.line, at.column) = (previous + 1, lines[previous].trim_end().chars().count() + 1);
    }
    let error = Error::usage(match error.err_type() {
        ParseErrorType::ExprTooDeep => format!("an expression is nested more than {DEEPEST_EXPRESSION} deep"),
        other => other.to_string(),
    });
    advice.into_iter().fold(error, Error::hint).at(at)
}

fn advice(error: &ParseErrorType, before: &str, rest: &str) -> Option<String> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let word = rest.split(|c| !is_letter(c)).next().unwrap_or_default();
    let after = rest[word.len()..].trim_start();
    let previous = before.rsplit(|c| !is_letter(c)).next().unwrap_or_default();
    let is_keyword = Token::lookup_symbol_from_syntax(word).is_some() && !word.is_empty();
    let is_reserved = is_keyword || matches!(error, ParseErrorType::Reserved(name) if !word.is_empty() && name == word);
    let is_name = matches!(previous, "let" | "const" | "fn" | "for" | "as") || before.ends_with('|');
    let foreign = FOREIGN.iter().find(|(words, _)| words.contains(&word) || words.contains(&previous));

    let advice = match error {
        _ if is_reserved && after.starts_with(':') => format!("`{word}` is reserved; as a key, write `\"{word}\":`"),
        _ if is_reserved && before.ends_with('.') && after.starts_with('(') => {
            "no method has that name; `hl doc` lists them".to_owned()
        }
        _ if is_reserved && before.ends_with('.') => format!("`{word}` is reserved; for a key, write `[\"{word}\"]`"),
        _ if is_reserved && is_name => format!("`{word}` is reserved; choose another name, such as `{word}_`"),
        _ if matches!(word, "exit" | "eval") => {
            "`exit` and `eval` are disabled; `return` or `throw` ends a run".to_owned()
        }
        _ if let Some((_, own)) = foreign => format!("Rhai has {own} for that"),
        ParseErrorType::Reserved(_) if is_reserved => format!("`{word}` is reserved; choose another name"),
        _ if rest.starts_with(['“', '”', '‘', '’']) => {
            "write straight quotes; an editor has curled these".to_owned()
        }
        _ if rest.starts_with('#') && !rest.starts_with("#{") => "a comment begins with `//`".to_owned(),
        ParseErrorType::BadInput(LexError::MalformedChar(_)) => "a string has double quotes or back-ticks".to_owned(),
        ParseErrorType::BadInput(LexError::MalformedEscapeSequence(_)) => {
            "double the backslash, or use back-ticks, in which there are no escapes".to_owned()
        }
        ParseErrorType::BadInput(LexError::UnterminatedString) => {
            "close the quote; only a string in back-ticks can span lines".to_owned()
        }
        ParseErrorType::MissingToken(token, _) if token == ";" && rest.starts_with(':') => {
            "a map is written `#{ key: value }`".to_owned()
        }
        ParseErrorType::MissingToken(token, _) if token == ":" && rest.starts_with('-') => {
            "put a key that has `-` in it in quotes".to_owned()
        }
        ParseErrorType::MissingToken(token, _) if token == "," && rest.starts_with(['=', ':']) => {
            "options go in a map, `#{ key: value }`".to_owned()
        }
        _ => return None,
    };
    Some(advice)
}
