//! Reads `web[01:20].lan:2222`.

use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use hl_engine::{Error, Result};

const MOST_HOSTS: usize = 1 << 16;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

#[derive(Debug, PartialEq)]
pub struct Hosts {
    pub names: Vec<String>,
    pub port: Option<NonZeroU16>,
}

impl Hosts {
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |why: &str| Error::usage(format!("`{text}` {why}"));
        let is_ipv6 = |name: &str| name.parse::<Ipv6Addr>().is_ok();
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !port.contains(']') && expand(text).is_ok_and(|all| !is_ipv6(&all[0])) => {
                (name, Some(port))
            }
            Some((name, port)) if name.starts_with('[') && name.ends_with(']') => (name, Some(port)),
            _ => (text, None),
        };
        let port =
            port.map(str::parse).transpose().map_err(|_| wrong("has no port from 1 to 65535 after its colon"))?;
        let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).filter(|name| is_ipv6(name));
        let names = expand(bracketed.unwrap_or(name)).map_err(wrong)?;
        if names[0].is_empty() || names[0].contains(|c: char| c.is_whitespace() || "[]=,".contains(c)) {
            return Err(wrong("is not a host's name"));
        }
        Ok(Self { names, port })
    }
}

/// Gives at least one name.
fn expand(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut names, mut rest) = (vec![String::new()], text);
    while let Some((head, (range, tail))) =
        rest.split_once('[').and_then(|(head, it)| Some((head, it.split_once(']')?)))
    {
        let values = values(range).ok_or("has a range that is not like [1:9], [01:10], [1:9:2] or [a:f]")?;
        if names.len() * values.len() > MOST_HOSTS {
            return Err("names more than 65536 hosts");
        }
        names = names.iter().flat_map(|name| values.iter().map(move |it| format!("{name}{head}{it}"))).collect();
        rest = tail;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn values(range: &str) -> Option<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0)?),
        _ => return None,
    };
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let values: Vec<String> = match letter(first).zip(letter(last)) {
        Some((first, last)) => LETTERS.get(first..=last)?.chars().step_by(step).map(String::from).collect(),
        None => {
            let width = if first.starts_with('0') { first.len() } else { 0 };
            let start: u32 = if first.is_empty() { 0 } else { first.parse().ok()? };
            let numbers = (start..=last.parse().ok().filter(|_| width < 2 || width == last.len())?).step_by(step);
            numbers.take(MOST_HOSTS + 1).map(|number| format!("{number:0width$}", width = width.min(20))).collect()
        }
    };
    (!values.is_empty()).then_some(values)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranges_and_ports_are_read() {
        for (text, names, port) in [
            ("web[08:10].lan:2222", "web08.lan web09.lan web10.lan", 2222),
            ("[a:b]-[:4:4]", "a-0 a-4 b-0 b-4", 0),
            ("[1:2]:22", "1 2", 22),
            ("fd00::22", "fd00::22", 0),
            ("fd00::[1:2]", "fd00::1 fd00::2", 0),
            ("[fd00::1]:22", "fd00::1", 22),
        ] {
            let hosts = Hosts::parse(text).unwrap();
            assert_eq!((hosts.names.join(" ").as_str(), hosts.port.map_or(0, u16::from)), (names, port));
        }
        for text in ["a[2:1]", "a[01:100]", "a[1-3]", "a[1:3:0]", "a[b:a]", "a[1:3", "a:", "a:0", "a[0:999][0:999]", ""]
        {
            assert!(Hosts::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_range_has_both_its_ends(first in 0..99_usize, more in 0..99_usize) {
            let names = Hosts::parse(&format!("n[{first:03}:{:03}]", first + more)).unwrap().names;
            prop_assert_eq!((names.len(), names[more].clone()), (more + 1, format!("n{:03}", first + more)));
        }
    }
}
