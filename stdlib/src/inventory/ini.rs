//! The INI form.

use std::sync::LazyLock;

use hl_engine::{Error, Result};
use regex::{Captures, Regex};
use serde_json::Value;

use super::model::{Inventory, Variables};
use super::range::Hosts;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Variables,
    Children,
}

pub fn read(text: &str, inventory: &mut Inventory) -> Result<()> {
    let mut declared: Vec<String> = inventory.group_names().map(str::to_owned).collect();
    let mut mentioned = Vec::new();
    let (mut group, mut section) = ("ungrouped", Section::Hosts);
    for (line, number) in text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.starts_with(['#', ';'])) {
        let mut read_line = || {
            match (header(line)?, section) {
                _ if line.is_empty() => {}
                (Some(header), _) => {
                    (group, section) = header;
                    inventory.group(group);
                    declared.extend((section != Section::Variables).then(|| group.to_owned()));
                    mentioned.push((group, number));
                }
                (None, Section::Hosts) => host(line, group, inventory)?,
                (None, Section::Variables) => inventory.group(group).variables.extend([variable(line)?]),
                (None, Section::Children) => {
                    let child = Some(uncommented(line)).filter(|name| is_group_name(name));
                    let child = child.ok_or_else(|| Error::usage("expected a group's name"))?;
                    inventory.add_child(group, child);
                    mentioned.push((child, number));
                }
            }
            Ok(())
        };
        read_line().map_err(|error: Error| error.context(format!("line {number}")))?;
    }
    let undeclared = mentioned.into_iter().find(|(name, _)| !declared.iter().any(|other| other == name));
    undeclared.map_or(Ok(()), |(name, number)| {
        let error = Error::usage(format!("line {number}: there is no section [{name}] or [{name}:children]"));
        Err(error.suggest(name, declared.iter().map(String::as_str)))
    })
}

fn uncommented(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim_end()
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || ":[]".contains(c))
}

fn header(line: &str) -> Result<Option<(&str, Section)>> {
    let Some(inner) = uncommented(line).strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return Ok(None);
    };
    let (name, section) = match inner.split_once(':') {
        None => (inner, Some(Section::Hosts)),
        Some((name, "hosts")) => (name, Some(Section::Hosts)),
        Some((name, "vars")) => (name, Some(Section::Variables)),
        Some((name, "children")) => (name, Some(Section::Children)),
        Some((name, _)) => (name, None),
    };
    let header = section.filter(|_| is_group_name(name)).map(|section| Some((name, section)));
    header.ok_or_else(|| Error::usage("expected [GROUP], [GROUP:vars] or [GROUP:children], with no spaces"))
}

fn host(line: &str, group: &str, inventory: &mut Inventory) -> Result<()> {
    let words = shlex::split(line).ok_or_else(|| Error::usage("a quote is never closed"))?;
    let Some((hosts, settings)) = words.split_first() else { return Ok(()) };
    let variables: Variables = settings.iter().map(|setting| variable(setting)).collect::<Result<_>>()?;
    inventory.add_hosts(group, Hosts::parse(hosts)?, &variables);
    Ok(())
}

/// No error quotes it, as it may be a password.
fn variable(text: &str) -> Result<(String, Value)> {
    let (name, value) = (text.split_once('=').filter(|(name, _)| !name.trim().is_empty())).ok_or_else(|| {
        Error::usage("expected NAME=VALUE").hint("on a host's line, a value with spaces needs quotes")
    })?;
    Ok((name.trim().to_owned(), python_literal(value.trim()).unwrap_or_else(|| value.trim().into())))
}

/// Ansible reads a value as Python would if it can, so `True` is a boolean and `true` is text.
fn python_literal(text: &str) -> Option<Value> {
    static TOKEN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|#.*|,\s*[\]}]|\b[A-Za-z]+\b"#).ok());
    let as_json = |token: &Captures| match (&token[0], token.get(1)) {
        (_, Some(quoted)) => format!("\"{}\"", quoted.as_str().replace("\\'", "'").replace('"', "\\\"")),
        ("True", _) => "true".to_owned(),
        ("False", _) => "false".to_owned(),
        ("None", _) => "null".to_owned(),
        (comment, _) if comment.starts_with('#') => String::new(),
        (closing, _) if closing.starts_with(',') => closing[1..].to_owned(),
        (word, _) if !word.starts_with('"') => format!("not {word}"),
        (quoted, _) => quoted.to_owned(),
    };
    let json = TOKEN.as_ref()?.replace_all(text, as_json);
    // Python keeps a backslash that starts no escape.
    serde_json::from_str(&json).or_else(|_| serde_json::from_str(&json.replace('\\', "\\\\"))).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_read_as_python_reads_it() {
        for (text, value) in [
            ("3 # three", json!(3)),
            ("True", json!(true)),
            ("true", json!("true")),
            ("007", json!("007")),
            ("'a # \"b\"'", json!("a # \"b\"")),
            ("a # b", json!("a # b")),
            (r"'\d'", json!(r"\d")),
            ("{'a': [1.5, None,]}", json!({ "a": [1.5, null] })),
            ("[a, b]", json!("[a, b]")),
        ] {
            assert_eq!(variable(&format!("x = {text}")).unwrap().1, value, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, cause) in [
            ("[web]\n[wbe:vars]", "line 2: there is no section [wbe]"),
            ("[a:children]\nb", "line 2: there is no section [b]"),
            ("[web servers]", "line 1: expected [GROUP]"),
            ("[web:var]", "line 1: expected [GROUP]"),
            ("a b", "line 1: expected NAME=VALUE"),
            ("[web]\nansible_user=me", "line 2: `ansible_user=me` is not a host's name"),
            ("a b='c", "line 1: a quote is never closed"),
            ("[a:children]\nb\n[b:children]\na", "the group `a` is among its own children"),
        ] {
            let mut inventory = Inventory::new();
            let error = read(text, &mut inventory).and_then(|()| inventory.complete()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_host_that_is_read_is_in_all(
            text in r#"((\[(a|b|all)(:children|:vars)?\]|a|b|h\[1:2\]|[ab\[\]:='"é1 ]{1,6})( x=[1'#\[]{1,3})?\n){0,8}"#,
        ) {
            let mut inventory = Inventory::new();
            if read(&text, &mut inventory).and_then(|()| inventory.complete()).is_ok() {
                for host in inventory.host_names() {
                    prop_assert!(inventory.members("all").contains(&host) && inventory.variables(host).is_ok());
                }
            }
        }
    }
}
