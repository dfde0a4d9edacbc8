//! Puts a host into a Corefile, and takes it out again, without touching any other byte.
//!
//! The file itself says how to undo the edit: an added line ends in a tag, and one that had to give way is commented
//! out behind that tag.

mod syntax;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use hl_engine::{Error, Result};
use syntax::{Block, Directive, parse};

/// Ends the first line of a `hosts` block that `hl` made. The block goes with its last entry.
const OWN_BLOCK: &str = " # added by hl";
const INDENT: &str = "    ";

pub struct Entry<'a> {
    /// In lower case.
    pub host: &'a str,
    /// The stack's identifier.
    pub owner: &'a str,
}

/// With their line breaks.
fn lines(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(str::to_owned).collect()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// How specific `zone` is, if `host` is in it.
fn covers(zone: &str, host: &str) -> Option<usize> {
    let zone = zone.trim_end_matches('.').to_ascii_lowercase();
    (zone.is_empty() || host == zone || host.ends_with(&format!(".{zone}"))).then_some(zone.len())
}

/// The server that a plain query for `host` reaches.
fn server_for<'a>(servers: &'a [Directive], host: &str) -> Option<&'a Block> {
    let fit = |key: &String| {
        let key = key.trim_end_matches(',').trim_start_matches("dns://");
        let (zone, port) = key.rsplit_once(':').unwrap_or((key, "53"));
        covers(zone, host).filter(|_| port == "53")
    };
    let fitting = servers.iter().filter_map(|it| Some((it.words.iter().filter_map(fit).max()?, it.block.as_ref()?)));
    fitting.max_by_key(|(fit, _)| *fit).map(|(_, block)| block)
}

fn cannot(line: usize, why: &str) -> Error {
    Error::new(format!("line {} {why}", line + 1))
}

/// Adds lines at the start of a block, indented like what is there.
fn insert(lines: &mut Vec<String>, block: &Block, added: &[String]) -> Result<()> {
    let opening = lines.get(block.opens).filter(|_| block.opens_cleanly);
    let opening = opening.ok_or_else(|| cannot(block.opens, "goes on after its `{`"))?;
    let ending = if opening.ends_with("\r\n") { "\r\n" } else { "\n" };
    let indent = match block.directives.first().and_then(|first| lines.get(first.line)) {
        Some(first) if !indentation(first).is_empty() => indentation(first).to_owned(),
        _ => format!("{}{INDENT}", indentation(opening)),
    };
    lines.splice(block.opens + 1..block.opens + 1, added.iter().map(|line| format!("{indent}{line}{ending}")));
    Ok(())
}

impl Entry<'_> {
    fn suffix(&self) -> String {
        format!(" # added by hl {} for {}", self.owner, self.host)
    }

    fn prefix(&self) -> String {
        format!("# hidden by hl {} for {}: ", self.owner, self.host)
    }

    fn is_host(&self, name: &str) -> bool {
        name.trim_end_matches('.').eq_ignore_ascii_case(self.host)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.remove(text) != text
    }

    /// The text with the host at `address`, and at no other address of that family.
    pub fn add(&self, text: &str, address: IpAddr) -> Result<String> {
        match self.edit(text, address)? {
            edited if edited == text => Ok(edited),
            _ => self.edit(&self.remove(text), address),
        }
    }

    fn edit(&self, text: &str, address: IpAddr) -> Result<String> {
        let (servers, mut lines) = (parse(text)?, lines(text));
        let server = server_for(&servers, self.host);
        let server = server.ok_or_else(|| Error::new(format!("it has no server on port 53 for {}", self.host)))?;
        let entry = format!("{address} {}{}", self.host, self.suffix());
        match server.directives.iter().find(|plugin| plugin.name() == "hosts") {
            Some(hosts) => self.edit_hosts(&mut lines, hosts, address, entry)?,
            None => {
                // A server may have only one `hosts`, and CoreDNS would refuse the whole file.
                if let Some(import) = server.directives.iter().find(|it| may_import_hosts(it, &servers)) {
                    return Err(cannot(import.line, "imports what may have a `hosts` block"));
                }
                // Without `fallthrough` no other name would resolve.
                let [entry, fallthrough] = [entry.as_str(), "fallthrough"].map(|line| format!("{INDENT}{line}"));
                insert(&mut lines, server, &[format!("hosts {{{OWN_BLOCK}"), entry, fallthrough, "}".to_owned()])?;
            }
        }
        Ok(lines.concat())
    }

    fn edit_hosts(&self, lines: &mut Vec<String>, hosts: &Directive, address: IpAddr, entry: String) -> Result<()> {
        let zones = hosts.arguments().get(1..).unwrap_or_default();
        if !zones.is_empty() && zones.iter().all(|zone| covers(zone, self.host).is_none()) {
            return Err(cannot(hosts.line, &format!("limits `hosts` to zones that {} is not in", self.host)));
        }
        let block = hosts.block.as_ref().ok_or_else(|| cannot(hosts.line, "has `hosts` without a block"))?;
        let (mut added, mut is_there) = (Vec::new(), false);
        for line in block.directives.iter().filter(|line| line.arguments().iter().any(|name| self.is_host(name))) {
            match line.name().parse::<IpAddr>() {
                Ok(found) if found == address => is_there = true,
                Ok(found) if found.is_ipv4() == address.is_ipv4() => {
                    let stale = lines.get_mut(line.line).filter(|_| line.is_alone);
                    stale
                        .ok_or_else(|| cannot(line.line, "has more than one entry on it"))?
                        .insert_str(0, &self.prefix());
                    let others: Vec<&str> =
                        line.arguments().iter().map(String::as_str).filter(|it| !self.is_host(it)).collect();
                    added
                        .extend((!others.is_empty()).then(|| format!("{found} {}{}", others.join(" "), self.suffix())));
                }
                _ => {}
            }
        }
        added.extend((!is_there).then_some(entry));
        if added.is_empty() { Ok(()) } else { insert(lines, block, &added) }
    }

    /// The text as it would be had the host never been added.
    pub fn remove(&self, text: &str) -> String {
        let (prefix, suffix) = (self.prefix(), self.suffix());
        let kept = text.split_inclusive('\n').filter(|line| !line.trim_end().ends_with(&suffix));
        let rest: String = kept.map(|line| line.strip_prefix(&prefix).unwrap_or(line)).collect();
        if rest == text { rest } else { without_empty_block(&rest, self.host) }
    }
}

fn may_import_hosts(plugin: &Directive, servers: &[Directive]) -> bool {
    let is_harmless = |name: &String| {
        let snippet = servers.iter().find(|it| it.name() == format!("({name})")).and_then(|it| it.block.as_ref());
        snippet.is_some_and(|block| block.directives.iter().all(|it| !matches!(it.name(), "hosts" | "import")))
    };
    plugin.name() == "import" && !plugin.arguments().iter().all(is_harmless)
}

fn without_empty_block(text: &str, host: &str) -> String {
    let (servers, mut lines) = (parse(text).unwrap_or_default(), lines(text));
    let plugins = server_for(&servers, host).into_iter().flat_map(|server| &server.directives);
    if let Some(block) = plugins.filter(|it| it.name() == "hosts").find_map(|hosts| hosts.block.as_ref())
        && let Some([opening, only, closing]) = lines.get(block.opens..=block.closes)
        && opening.trim_end().ends_with(OWN_BLOCK)
        && [only.trim(), closing.trim()] == ["fallthrough", "}"]
    {
        lines.drain(block.opens..=block.closes);
    }
    lines.concat()
}
