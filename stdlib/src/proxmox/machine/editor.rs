//! Collects the differences between a guest's options and the wanted ones, and the writes that would end them.

use std::fmt::Display;

use hl_engine::{Change, Error, Result, Size};

use super::delivery::Settings;
use crate::proxmox::cluster::{Found, Kind};

/// A running VM takes these only at its next start. Of any other, only the server can tell.
const NEED_REBOOT: [&str; 5] = ["cores", "sockets", "cpu", "memory", "agent"];

#[derive(Default)]
pub struct Edits {
    pub settings: Settings,
    pub resizes: Vec<(String, Size)>,
    pub changes: Vec<Change>,
    /// Whether a declared option is, or is expected to be, waiting for a reboot.
    pub needs_reboot: bool,
    /// Those that are waiting already.
    pub pending: Vec<String>,
}

pub struct Editor<'a> {
    pub found: &'a Found,
    pub edits: Edits,
}

impl Editor<'_> {
    /// Notes that `key` is to be `value`, where it now amounts to `has`. People call it `field`.
    pub fn want(&mut self, field: &str, key: &str, has: impl Display, shown: impl Display, value: Option<String>) {
        let (has, shown) = (has.to_string(), shown.to_string());
        if has == shown {
            if self.found.pending.iter().any(|pending| pending == key) {
                self.edits.needs_reboot = true;
                self.edits.pending.push(field.to_owned());
            }
            return;
        }
        let waits = self.found.running && self.found.place.kind == Kind::Vm && NEED_REBOOT.contains(&key);
        let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
        let note = if waits { " (needs a reboot)" } else { "" };
        self.edits.needs_reboot |= waits;
        self.edits.changes.push(Change::new(field, or_none(has), or_none(shown) + note));
        self.edits.settings.insert(key.to_owned(), value);
    }

    pub fn plain(&mut self, field: &str, key: &str, default: &str, wanted: Option<impl Display>) {
        if let Some(wanted) = wanted {
            self.want(field, key, self.found.config.get(key).unwrap_or(default), &wanted, Some(wanted.to_string()));
        }
    }

    /// One property of an option. `main` is for the one whose key may be left out.
    pub fn property(
        &mut self,
        field: &str,
        (key, property, main): (&str, &str, bool),
        default: &str,
        wanted: impl Display,
    ) {
        let mut properties = self.found.config.properties(key);
        let has = if main { properties.main(property) } else { properties.get(property) }.unwrap_or(default).to_owned();
        if main {
            properties.set_main(property, &wanted)
        } else {
            properties.set(property, &wanted)
        }
        self.want(field, key, has, wanted, Some(properties.to_string()));
    }

    pub fn megabytes(&mut self, key: &str, wanted: Option<Size>) {
        let Some(megabytes) = wanted.map(|size| size.0 >> 20) else { return };
        let has =
            self.found.config.properties(key).main("current").and_then(|has| has.parse::<u64>().ok()).unwrap_or(512);
        self.want(key, key, Size(has.saturating_mul(1 << 20)), Size(megabytes << 20), Some(megabytes.to_string()));
    }

    pub fn grow(&mut self, field: &str, key: &str, wanted: Size, name: &str) -> Result<()> {
        match self.found.config.properties(key).size() {
            Some(has) if has > wanted => {
                Err(Error::new(format!("{name}'s {key} has {has}, and cannot shrink to {wanted}"))
                    .hint(format!("declare at least {has}, or rebuild it, losing its disks, with --replace {name}")))
            }
            Some(has) if has == wanted => Ok(()),
            has => {
                self.edits.changes.push(Change::new(
                    field,
                    has.map_or("unknown".to_owned(), |has| has.to_string()),
                    wanted,
                ));
                self.edits.resizes.push((key.to_owned(), wanted));
                Ok(())
            }
        }
    }
}
