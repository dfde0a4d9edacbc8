//! What is known of a guest, and how that compares with its declaration.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use hl_engine::{Change, Diff, Error, Mark, Result};
use serde::{Deserialize, Serialize};

use super::declared::Declared;
use super::delivery::{self, Snippets};
use super::editor::Edits;
use super::options::Wait;
use super::seed::{Keys, Seed};
use crate::host::Reach;
use crate::proxmox::api::Endpoint;
use crate::proxmox::cluster::Found;
use crate::proxmox::mark::{Stamp, file_prefix};
use crate::proxmox::names::{GuestName, Mac, Vmid};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuestRecord {
    pub endpoint: Endpoint,
    pub name: GuestName,
    pub id: Vmid,
    /// Where it may have cloud-init CDs.
    pub nodes: BTreeSet<String>,
    pub snippets: Vec<Snippets>,
    pub reach: Option<Reach>,
    #[serde(flatten)]
    pub history: History,
}

/// What only the ledger can tell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// Tells it from an earlier guest of the same name, which had another host key.
    pub born: i64,
    /// The seed that it last booted from, which counts if the CD has been ejected.
    pub seed: Option<String>,
    /// How far its last boot was seen to come.
    pub awaited: Wait,
    /// Whether cloud-init has ever been seen to succeed.
    pub provisioned: bool,
    /// Where it was last known to be.
    pub address: Option<Ipv4Addr>,
}

#[derive(Clone, Debug)]
pub struct State {
    /// The one that it has, or is to have.
    pub id: Vmid,
    pub found: Option<Found>,
    /// What its agent reports now.
    pub reported: Option<Ipv4Addr>,
    pub history: History,
    pub recorded: Option<GuestRecord>,
}

impl State {
    /// For a plan that could not look.
    pub fn unseen(id: Vmid) -> Self {
        Self { id, found: None, reported: None, history: History::default(), recorded: None }
    }
}

/// All that a comparison needs, without the means to connect.
pub struct Declaration {
    pub declared: Declared,
    pub mark: Mark,
    pub keys: Keys,
}

/// What a guest that exists needs.
pub struct Work {
    pub stamp: Stamp,
    pub edits: Edits,
    /// The one that it is to boot from.
    pub seed: Option<Seed>,
    /// Whether it has another now.
    pub reseeds: bool,
    pub stops: bool,
    pub starts: bool,
}

impl Declaration {
    pub fn is_seeded(&self, stamp: &Stamp) -> bool {
        self.declared.cloud_config.is_some() && !stamp.adopted
    }

    /// The stamp that a guest is to have, unless it is not the stack's to change.
    pub fn claim(&self, found: &Found) -> Result<Stamp> {
        let Declared { kind, name, options, .. } = &self.declared;
        let (place, stamp) = (&found.place, found.stamp());
        let thing = format!("{place}, named {},", found.config.name());
        let wanted = Stamp::new(&self.mark, name, Some(place.id));
        let rebuild = format!("declare it as it is, or rebuild it, losing its disks, with --replace {name}");
        match stamp {
            Some(stamp) if stamp.is(&self.mark, name) => {
                match options.id.filter(|id| *id != place.id) {
                    Some(id) => Err(Error::new(format!("{name} has the id {}, which cannot change to {id}", place.id))
                        .hint(rebuild)),
                    None if place.kind != *kind || found.config.is_template() => {
                        Err(Error::new(format!("{thing} is not a {kind} that can run")).hint(rebuild))
                    }
                    None => Ok(Stamp { adopted: stamp.adopted, ..wanted }),
                }
            }
            Some(stamp) if stamp.mark.id == self.mark.id => {
                Err(Error::new(format!("{place} is this stack's {}, so it cannot be {name} too", stamp.name))
                    .hint("choose another id, or remove that one first with --prune"))
            }
            _ if options.id.is_some_and(|id| id != place.id) || place.kind != *kind || found.config.is_template() => {
                Err(Error::new(format!("{thing} exists, and this stack did not make it"))
                    .hint("choose another name or id"))
            }
            _ if options.adopt => Ok(Stamp { adopted: true, ..wanted }),
            stamp => Err(self.mark.refusal(thing, stamp.map(|stamp| stamp.mark).as_ref())),
        }
    }

    pub fn work(&self, found: &Found, history: &History) -> Result<Work> {
        let (declared, stamp) = (&self.declared, self.claim(found)?);
        let seed = declared.cloud_config.as_ref().filter(|_| !stamp.adopted).map(|given| {
            let macs: Vec<Mac> = self.nics(&found.config).iter().filter_map(|nic| Some(nic.mac()?.1)).collect();
            Seed::new(declared, given, &self.keys, &file_prefix(&self.mark), &macs)
        });
        let booted_from = delivery::attached(&found.config).or(history.seed.clone());
        let reseeds = seed.as_ref().is_some_and(|seed| Some(&seed.name) != booted_from.as_ref());
        // Interfaces change together with the seed that configures them, or the guest would be cut off meanwhile.
        let edits = self.edits(found, &stamp, !(reseeds && found.running))?;
        let stops =
            found.running && (!declared.running() || (declared.options.reboot && (reseeds || edits.needs_reboot)));
        Ok(Work { stamp, edits, seed, reseeds, stops, starts: declared.running() && (stops || !found.running) })
    }

    pub fn diff(&self, state: &State) -> Result<Diff> {
        let declared = &self.declared;
        let Some(found) = &state.found else {
            let name = &declared.name;
            let nothing = || Error::new(format!("there is no {name} to adopt, and no `template` to make it from"));
            return declared.source.as_ref().map(|_| Diff::Create).ok_or_else(nothing);
        };
        let Work { edits, reseeds, stops, starts, .. } = self.work(found, &state.history)?;
        let power = match (stops, starts) {
            (true, true) => Some(Change::new("state", "running", "rebooted")),
            (true, false) => Some(Change::new("state", "running", "stopped")),
            (false, true) => Some(Change::new("state", "stopped", "running")),
            (false, false) => {
                (state.history.awaited < declared.wait()).then(|| Change::new("boot", "under way", "done"))
            }
        };
        let pool = found.place.pool.as_deref().unwrap_or("none");
        let others = [
            (reseeds && (stops || !found.running)).then(|| Change::named("cloud-init and network")),
            Change::between("pool", pool, declared.options.pool.as_deref()),
            power,
        ];
        Ok(Diff::of(edits.changes.into_iter().map(Some).chain(others)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::examples::{declaration, found, mark, stamp};
    use super::*;

    /// It has booted from the seed that it gets when nothing is declared.
    fn diff(declared: Value, found: Found) -> Result<Diff> {
        let usual = declaration(json!({})).work(&self::found(json!({})), &History::default())?;
        let history = History { seed: usual.seed.map(|seed| seed.name), awaited: Wait::Ssh, ..History::default() };
        declaration(declared).diff(&State {
            id: Vmid(100),
            found: Some(found),
            reported: None,
            history,
            recorded: None,
        })
    }

    #[test]
    fn a_reboot_happens_only_when_it_is_needed_and_allowed() {
        let usual = || found(json!({}));
        let pending = |key: &str| Found { pending: vec![key.to_owned()], ..usual() };
        let state = |from, to| Change::new("state", from, to);
        let (more_cpus, reseed) =
            (Change::new("cpus", 1, "2 (needs a reboot)"), Change::named("cloud-init and network"));
        let readdressed = json!([{ "address": "10.0.0.5/24", "vlan": 30 }]);
        for (declared, found, expected) in [
            (json!({ "reboot": true }), usual(), vec![]),
            (json!({ "cpus": 2 }), usual(), vec![more_cpus.clone()]),
            (json!({ "cpus": 2, "reboot": true }), usual(), vec![more_cpus, state("running", "rebooted")]),
            (json!({ "cpus": 1 }), pending("cores"), vec![]),
            (json!({ "cpus": 1, "reboot": true }), pending("cores"), vec![state("running", "rebooted")]),
            (json!({ "cpus": 1, "reboot": true }), pending("vga"), vec![]),
            (json!({ "on_boot": true, "reboot": true }), usual(), vec![Change::new("on_boot", 0, 1)]),
            (json!({ "nics": readdressed }), usual(), vec![]),
            (
                json!({ "nics": readdressed, "reboot": true }),
                usual(),
                vec![reseed.clone(), state("running", "rebooted")],
            ),
            (json!({ "user": "me" }), Found { running: false, ..usual() }, vec![reseed, state("stopped", "running")]),
            (json!({ "running": false }), usual(), vec![state("running", "stopped")]),
            (json!({ "pool": "p" }), usual(), vec![Change::new("pool", "none", "p")]),
        ] {
            assert_eq!(diff(declared.clone(), found).unwrap(), Diff::of(expected.into_iter().map(Some)), "{declared}");
        }
    }

    #[test]
    fn what_is_not_the_stacks_is_refused() {
        let stamped = |stamp: Stamp| json!({ "description": stamp.below("") });
        for (declared, config, reason) in [
            (json!({}), json!({ "description": "mine" }), "this stack did not make it"),
            (json!({}), stamped(Stamp { vmid: Some(Vmid(101)), ..stamp() }), "this stack did not make it"),
            (json!({}), stamped(Stamp { mark: mark("other"), ..stamp() }), "belongs to the stack `other`"),
            (json!({ "adopt": true }), stamped(Stamp { name: "db".to_owned(), ..stamp() }), "is this stack's db"),
            (json!({ "adopt": true }), json!({ "description": "", "template": 1 }), "this stack did not make it"),
            (json!({ "adopt": true, "id": 101 }), json!({ "description": "" }), "this stack did not make it"),
            (json!({ "id": 101 }), json!({}), "cannot change to 101"),
        ] {
            let refusal = diff(declared, found(config)).unwrap_err().to_string();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }

    #[test]
    fn an_adopted_guest_gets_no_seed() {
        let adopted = diff(json!({ "adopt": true, "user": "me", "reboot": true }), found(json!({ "description": "" })));
        assert_eq!(adopted.unwrap(), Diff::Update(vec![Change::named("adopted")]));
    }
}
