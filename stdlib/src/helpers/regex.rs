//! Regular expressions.

use std::str::FromStr;

use hl_engine::{Cx, Error, Library, Result, parsed_from_text};
use regex::{Captures, Regex};

use super::late::Late;

pub fn declare(library: &mut Library) {
    library
        .function("regex::matches(text, pattern)", matches)
        .doc("Whether the pattern matches anywhere. The syntax is that of Rust's `regex` crate: no look-around.")
        .example(r"let is_release = regex::matches(`v1.2.3`, `^v\d+(\.\d+)*$`);");
    library
        .function("regex::find(text, pattern)", find)
        .doc("The first match, or its first group if the pattern has one. Gives `()` if there is none.")
        .example(r"let version = regex::find(`nginx/1.27.3`, `/([\d.]+)`);");
    library
        .function("regex::find_all(text, pattern)", find_all)
        .doc("The same for every match, as an array.")
        .example(r"let ports = regex::find_all(`:80 :443`, `\d+`);");
    library
        .function("regex::captures(text, pattern)", captures)
        .doc("The first match followed by its groups, or `()`. A group that took no part is `()`.")
        .example(r"let minor = regex::captures(`1.34`, `(\d+)\.(\d+)`)[2];");
    library
        .function("regex::replace(text, pattern, replacement)", replace)
        .doc("Replaces every match. In the replacement `$1` or `${name}` is a group, and `$$` a dollar sign.")
        .example(r#"let host = regex::replace("web.lan", `^(\w+)\..*`, "$1");"#);
    library
        .function("regex::split(text, pattern)", split)
        .doc("The pieces between the matches.")
        .example(r"let words = regex::split(`a, b  c`, `[,\s]+`);");
    library
        .function("regex::escape(text)", async |cx: Cx, text: Late<String>| text.text(&cx, |it| Ok(regex::escape(&it))))
        .doc("A pattern that matches just this text.")
        .example(r#"let pattern = "^" + regex::escape("10.0.0.1");"#);
}

pub struct Pattern(pub Regex);

parsed_from_text!(Pattern, "a regular expression");

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|error| {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("`{text}` is not a regular expression: {why}")
        })
    }
}

fn found(groups: &Captures) -> Option<String> {
    groups.get(usize::from(groups.len() > 1)).map(|group| group.as_str().to_owned())
}

async fn matches(_: Cx, text: Late<String>, pattern: Late<Pattern>) -> Result<bool> {
    Ok(pattern.needed()?.0.is_match(&text.needed()?))
}

async fn find(cx: Cx, text: Late<String>, pattern: Late<Pattern>) -> Result<Option<String>> {
    let Ok((text, pattern)) = text.zip(pattern).needed() else { return Ok(Some(cx.unknown())) };
    Ok(pattern.0.captures(&text).as_ref().and_then(found))
}

async fn find_all(_: Cx, text: Late<String>, pattern: Late<Pattern>) -> Result<Vec<Option<String>>> {
    let (text, pattern) = text.zip(pattern).needed()?;
    Ok(pattern.0.captures_iter(&text).map(|groups| found(&groups)).collect())
}

async fn captures(_: Cx, text: Late<String>, pattern: Late<Pattern>) -> Result<Option<Vec<Option<String>>>> {
    let (text, pattern) = text.zip(pattern).needed()?;
    Ok(pattern.0.captures(&text).map(|groups| groups.iter().map(|group| Some(group?.as_str().to_owned())).collect()))
}

async fn replace(cx: Cx, text: Late<String>, pattern: Late<Pattern>, replacement: String) -> Result<String> {
    text.zip(pattern).text(&cx, |(text, Pattern(pattern))| {
        check_groups(&pattern, &replacement)?;
        Ok(pattern.replace_all(&text, &replacement).into_owned())
    })
}

/// The crate puts nothing in place of a group that does not exist, and takes `$1a` for the group `1a`.
fn check_groups(pattern: &Regex, replacement: &str) -> Result<()> {
    let exists = |name: &str| {
        name.parse().is_ok_and(|index: usize| index < pattern.captures_len())
            || pattern.capture_names().any(|group| group == Some(name))
    };
    for rest in replacement.split("$$").flat_map(|part| part.split('$').skip(1)) {
        let name = rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
        if let Some(name) = name.filter(|name| !name.is_empty() && !exists(name)) {
            return Err(Error::usage(format!("the pattern has no group `{name}`"))
                .hint("write \"${1}x\" where a letter follows a group, and $$ for a dollar sign"));
        }
    }
    Ok(())
}

async fn split(_: Cx, text: Late<String>, pattern: Late<Pattern>) -> Result<Vec<String>> {
    let (text, pattern) = text.zip(pattern).needed()?;
    Ok(pattern.0.split(&text).map(str::to_owned).collect())
}
