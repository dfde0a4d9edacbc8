//! A user's place in one more group. It is a resource of its own, so that only what `hl` added is ever taken out.

use hl_engine::{Cx, Diff, Gate, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::{Accounts, GroupRecord, Name, UserRecord, change};
use crate::host::{Host, Reach};

pub struct Membership {
    pub host: Host,
    pub user: Name,
    pub group: Name,
    pub keep: bool,
}

#[derive(Serialize, Deserialize)]
pub struct MembershipRecord {
    reach: Reach,
    machine: String,
    user: String,
    group: String,
}

fn is_listed(accounts: &Accounts, user: &str) -> bool {
    accounts.group.iter().flat_map(|group| &group.members).any(|member| member == user)
}

impl Resource for Membership {
    type State = Accounts;
    type Record = MembershipRecord;

    fn identity(&self) -> Identity {
        let Self { host, user, group, keep } = self;
        let needs = [host.key.child(UserRecord::KIND, user), host.key.child(GroupRecord::KIND, group)];
        host.identity::<MembershipRecord>(format!("{user} in {group}"), format!("{user} in group {group}"))
            .needs(needs)
            .keep(*keep)
    }

    async fn observe(&self, cx: &Cx, _: Option<&MembershipRecord>) -> Result<Accounts> {
        Accounts::look(cx, &self.host.reach, &self.user.0, &self.group.0, "").await
    }

    fn diff(&self, accounts: &Accounts) -> Result<Diff> {
        Ok(if is_listed(accounts, &self.user.0) || accounts.primary == self.group.0 {
            Diff::Same
        } else {
            Diff::Create
        })
    }

    async fn apply(&self, cx: &Cx, accounts: Accounts) -> Result<Accounts> {
        let Self { host, user, group, .. } = self;
        change(cx, &host.reach, &["join", &user.0, &group.0], format!("cannot add {user} to {group}")).await?;
        // A login has the groups that it had at its start.
        if accounts.is_login() {
            host.reach.hang_up(cx);
        }
        Ok(accounts)
    }

    fn record(&self, accounts: &Accounts) -> MembershipRecord {
        let (reach, machine) = (self.host.reach.clone(), accounts.machine.clone());
        MembershipRecord { reach, machine, user: self.user.0.clone(), group: self.group.0.clone() }
    }

    fn gate(&self, _: &Accounts) -> Option<Gate> {
        super::gate(&self.host)
    }

    fn fingerprint(&self, accounts: &Accounts) -> Option<String> {
        Some(format!("{} has {} in {}", accounts.machine, self.user, self.group))
    }
}

impl Record for MembershipRecord {
    const KIND: &'static str = "host.membership";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let Self { reach, machine, user, group } = self;
        let accounts = Accounts::look(cx, reach, user, group, "").await?;
        if accounts.machine == *machine && !is_listed(&accounts, user) {
            return Ok(Removal::Gone);
        }
        // Any group may be the one that sshd or sudo asks for.
        if let Some(kept) = accounts.objection(machine) {
            return Ok(kept);
        }
        change(cx, reach, &["leave", user, group], format!("cannot take {user} out of {group}")).await?;
        Ok(Removal::Gone)
    }
}
