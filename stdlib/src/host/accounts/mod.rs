//! Users, groups and who may log in. Nothing here takes away the way in that `hl` itself uses.

mod group;
mod key;
mod membership;
mod user;

use std::fmt::{self, Display};
use std::str::FromStr;

pub use group::{Group, GroupRecord};
use hl_engine::{Cx, Gate, Removal, Result, parsed_from_text};
pub use key::{AuthorizedKey, KeyRecord};
pub use membership::{Membership, MembershipRecord};
use serde::Serialize;
pub use user::{User, UserRecord};

use super::job::Fields;
use super::path::ELSEWHERE;
use super::{Host, Job, Output, Reach};

const LOCK: &str = "accounts";
const LOOKUP: &str = include_str!("../scripts/account-lookup.sh");
const IS_LOGIN: &str = "hl logs in as that user";

/// A user's or a group's.
#[derive(Clone, Debug, Serialize)]
pub struct Name(String);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let stem = text.strip_suffix('$').unwrap_or(text);
        let fits = stem.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && stem.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c));
        if fits && text.len() <= 32 {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "`{text}` cannot name a user or a group: use up to 32 letters, digits, `_` and `-`, a letter first"
        ))
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

parsed_from_text!(Name, "a user's or group's name");

#[derive(Clone, Debug)]
pub struct UserEntry {
    uid: u32,
    gid: u32,
    comment: String,
    pub home: String,
    shell: String,
}

#[derive(Clone, Debug)]
struct GroupEntry {
    gid: u32,
    members: Vec<String>,
}

/// What a host knows of one user and one group.
#[derive(Clone, Debug)]
pub struct Accounts {
    machine: String,
    login_uid: Option<u32>,
    pub user: Option<UserEntry>,
    /// The name of the user's own group.
    primary: String,
    group: Option<GroupEntry>,
    password_matches: bool,
}

impl Accounts {
    /// Any of the three may be empty.
    async fn look(cx: &Cx, reach: &Reach, user: &str, group: &str, password_hash: &str) -> Result<Self> {
        let job = Job::script(&format!("{LOOKUP}\naccount_status \"$@\""), [user, group, password_hash]);
        let output = reach.probe_when_idle(cx, LOCK, job).await?;
        Ok(Self::parse(&output.or_fail("cannot look at the accounts")?.text()))
    }

    fn parse(text: &str) -> Self {
        let fields = Fields::of(text);
        let user = || {
            let [_, _, uid, gid, comment, home, shell] = fields.get("user").split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let [comment, home, shell] = [comment, home, shell].map(str::to_owned);
            Some(UserEntry { uid: uid.parse().ok()?, gid: gid.parse().ok()?, comment, home, shell })
        };
        let group = || {
            let [_, _, gid, members] = fields.get("group").split(':').collect::<Vec<_>>()[..] else { return None };
            Some(GroupEntry {
                gid: gid.parse().ok()?,
                members: members.split_terminator(',').map(str::to_owned).collect(),
            })
        };
        Self {
            machine: fields.get("machine").to_owned(),
            login_uid: fields.get("login").parse().ok(),
            user: user(),
            primary: fields.get("primary").to_owned(),
            group: group(),
            password_matches: fields.get("password") == "same",
        }
    }

    fn is_login(&self) -> bool {
        self.user.as_ref().is_some_and(|user| Some(user.uid) == self.login_uid)
    }

    /// Why nothing that was recorded on `machine` may be taken from this user or group.
    fn objection(&self, machine: &str) -> Option<Removal> {
        let reason = if self.machine == machine { self.is_login().then_some(IS_LOGIN) } else { Some(ELSEWHERE) };
        reason.map(|reason| Removal::Kept(reason.to_owned()))
    }
}

/// Calls a function of `account-change.sh`.
async fn change(cx: &Cx, reach: &Reach, call: &[&str], failure: String) -> Result<Output> {
    let job = Job::script(&[LOOKUP, include_str!("../scripts/account-change.sh")].concat(), call);
    reach.run(cx, &job.exclusive(LOCK)).await?.or_fail(failure)
}

fn gate(host: &Host) -> Option<Gate> {
    Some(Gate::single(format!("the accounts of {}", host.name)))
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_an_option_a_number_or_two_fields() {
        for name in ["", "-r", "1000", "a:b", "a b", "a,b", "a\n", "../a", &"a".repeat(33)] {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
        for name in ["_apt", "www-data", "first.last", "machine$"] {
            assert!(name.parse::<Name>().is_ok(), "{name}");
        }
    }
}
