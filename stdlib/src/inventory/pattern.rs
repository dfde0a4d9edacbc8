//! Chooses hosts by Ansible's patterns, such as `web:&staging:!web[0]`.

use hl_engine::{Error, Result};
use regex::Regex;

use super::model::{ALL, Inventory, distinct};

/// What the plain terms give, less what is not in a `&` term and what is in a `!` term.
pub fn select<'a>(inventory: &'a Inventory, pattern: &str) -> Result<Vec<&'a str>> {
    let terms = terms(inventory, pattern);
    if terms.is_empty() {
        return Err(Error::usage("the pattern is empty").hint("for every host, write \"all\""));
    }
    let plain: Vec<&str> = terms.iter().copied().filter(|term| !term.starts_with(['&', '!'])).collect();
    let plain = if plain.is_empty() { vec![ALL] } else { plain };
    let mut hosts = distinct(plain.iter().map(|term| hosts_of(inventory, term)).collect::<Result<Vec<_>>>()?.concat());
    for (sign, stays) in [('&', true), ('!', false)] {
        for term in terms.iter().filter_map(|term| term.strip_prefix(sign)) {
            let named = hosts_of(inventory, term)?;
            hosts.retain(|host| named.contains(host) == stays);
        }
    }
    Ok(hosts)
}

/// Commas part them, or else colons, but for those of a slice or an IPv6 address.
fn terms<'a>(inventory: &Inventory, pattern: &'a str) -> Vec<&'a str> {
    let has_commas = pattern.contains(',') || inventory.host_names().any(|host| host == pattern);
    let mut in_brackets = false;
    let is_separator = |c| {
        in_brackets = c == '[' || in_brackets && c != ']';
        !in_brackets && c == if has_commas { ',' } else { ':' }
    };
    pattern.split(is_separator).map(str::trim).filter(|term| !term.is_empty()).collect()
}

fn hosts_of<'a>(inventory: &'a Inventory, term: &str) -> Result<Vec<&'a str>> {
    let sliced = term.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).filter(|_| !term.starts_with('~'));
    let Some((name, bounds)) = sliced else { return matching(inventory, term) };
    let hosts = matching(inventory, name)?;
    let index = |text: &str| match text.strip_prefix('-') {
        Some(back) => hosts.len().checked_sub(back.parse().ok()?),
        None => text.parse().ok(),
    };
    let slice = || match bounds.split_once(':') {
        None => Some(vec![*hosts.get(index(bounds)?)?]),
        Some((first, last)) => {
            let (first, last) =
                (index(if first.is_empty() { "0" } else { first })?, Some(last).filter(|it| !it.is_empty()));
            let last = last.map_or(Some(usize::MAX), index)?;
            Some(hosts.iter().copied().take(last.saturating_add(1)).skip(first).collect())
        }
    };
    slice()
        .ok_or_else(|| Error::usage(format!("`{term}` is no index or slice of the {} hosts of `{name}`", hosts.len())))
}

fn matching<'a>(inventory: &'a Inventory, name: &str) -> Result<Vec<&'a str>> {
    let expression = match name.strip_prefix('~') {
        Some(expression) => format!("^(?:{expression})"),
        None if name.contains(['*', '?']) => {
            format!("^{}$", regex::escape(name).replace(r"\*", ".*").replace(r"\?", "."))
        }
        None if inventory.has_group(name) => return Ok(inventory.members(name)),
        // Ansible only warns, and so a slip after a `!` spares nothing.
        None => {
            return inventory.host_names().find(|host| *host == name).map(|host| vec![host]).ok_or_else(|| {
                let error = Error::usage(format!("the inventory has no group or host `{name}`"));
                error.suggest(name, inventory.group_names().chain(inventory.host_names()))
            });
        }
    };
    let wanted = Regex::new(&expression).map_err(|_| Error::usage(format!("`{name}` is not a regular expression")))?;
    let in_groups = inventory.group_names().filter(|it| wanted.is_match(it)).flat_map(|it| inventory.members(it));
    Ok(distinct(in_groups.chain(inventory.host_names().filter(|host| wanted.is_match(host)))))
}
