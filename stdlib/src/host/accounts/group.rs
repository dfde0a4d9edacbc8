//! A group.

use hl_engine::{Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::{Accounts, Name, change, text};
use crate::host::path::DISPLACED;
use crate::host::{Host, Reach};

pub struct Group {
    pub host: Host,
    pub name: Name,
    pub gid: Option<u32>,
    pub system: bool,
    pub keep: bool,
}

#[derive(Serialize, Deserialize)]
pub struct GroupRecord {
    reach: Reach,
    machine: String,
    name: String,
    gid: Option<u32>,
}

fn gid(accounts: &Accounts) -> Option<u32> {
    accounts.group.as_ref().map(|group| group.gid)
}

impl Resource for Group {
    type State = Accounts;
    type Record = GroupRecord;

    fn identity(&self) -> Identity {
        self.host.identity::<GroupRecord>(&self.name, format!("group {}", self.name)).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, _: Option<&GroupRecord>) -> Result<Accounts> {
        Accounts::look(cx, &self.host.reach, "", &self.name.0, "").await
    }

    fn diff(&self, accounts: &Accounts) -> Result<Diff> {
        match (gid(accounts), self.gid) {
            (None, _) => Ok(Diff::Create),
            (Some(found), Some(declared)) if found != declared => {
                Err(Error::new(format!("the gid of {} is {found}, not {declared}", self.name))
                    .hint("that would part the group from its files; change it by hand, or drop `gid`"))
            }
            _ => Ok(Diff::Same),
        }
    }

    async fn apply(&self, cx: &Cx, _: Accounts) -> Result<Accounts> {
        let call = ["add_group", &self.name.0, &text(self.gid), if self.system { "system" } else { "" }];
        change(cx, &self.host.reach, &call, format!("cannot add the group {}", self.name)).await?;
        self.observe(cx, None).await
    }

    fn record(&self, accounts: &Accounts) -> GroupRecord {
        let (reach, machine) = (self.host.reach.clone(), accounts.machine.clone());
        GroupRecord { reach, machine, name: self.name.0.clone(), gid: gid(accounts) }
    }

    fn gate(&self, _: &Accounts) -> Option<Gate> {
        super::gate(&self.host)
    }

    fn fingerprint(&self, accounts: &Accounts) -> Option<String> {
        Some(format!("{} has the group {} {}", accounts.machine, self.name, text(gid(accounts))))
    }
}

impl Record for GroupRecord {
    const KIND: &'static str = "host.group";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let accounts = Accounts::look(cx, &self.reach, "", &self.name, "").await?;
        if let Some(kept) = accounts.objection(&self.machine) {
            return Ok(kept);
        }
        if gid(&accounts).zip(self.gid).is_some_and(|(found, recorded)| found != recorded) {
            return Ok(Removal::Kept(DISPLACED.to_owned()));
        }
        let failure = format!("cannot remove the group {}", self.name);
        Ok(change(cx, &self.reach, &["remove_group", &self.name], failure).await?.removal())
    }
}
