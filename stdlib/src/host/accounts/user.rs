//! A user. Its home is made for it, and never removed.

use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::{Accounts, Name, change, text};
use crate::host::path::DISPLACED;
use crate::host::{Host, Reach};

/// What is `None` is left as it is.
pub struct User {
    pub host: Host,
    pub name: Name,
    pub uid: Option<u32>,
    /// A name or a number.
    pub group: Option<String>,
    pub shell: Option<String>,
    pub home: Option<String>,
    pub comment: Option<String>,
    pub password_hash: Option<String>,
    pub system: bool,
    pub keep: bool,
}

pub struct UserState {
    /// With the group that has the user's name.
    pub accounts: Accounts,
    has_own_group: bool,
    is_unfinished: bool,
}

#[derive(Serialize, Deserialize)]
pub struct UserRecord {
    reach: Reach,
    machine: String,
    name: String,
    uid: Option<u32>,
    /// The group of its name was made with it, and goes with it.
    has_own_group: bool,
    /// A run set out to make it, and was not seen to get as far as the home.
    #[serde(default)]
    is_unfinished: bool,
}

impl User {
    async fn look(&self, cx: &Cx) -> Result<Accounts> {
        Accounts::look(cx, &self.host.reach, &self.name.0, &self.name.0, &text(self.password_hash.as_ref())).await
    }

    fn changes(&self, accounts: &Accounts, is_unfinished: bool) -> Result<Diff> {
        let Some(found) = &accounts.user else { return Ok(Diff::Create) };
        let fixed = |field, found: String, declared: String| {
            if declared.is_empty() || declared == found {
                return Ok(());
            }
            Err(Error::new(format!("the {field} of {} is {found}, not {declared}", self.name))
                .hint(format!("that would part the user from its files; change it by hand, or drop `{field}`")))
        };
        fixed("uid", found.uid.to_string(), text(self.uid))?;
        fixed(
            "home",
            found.home.trim_end_matches('/').to_owned(),
            text(self.home.as_ref().map(|it| it.trim_end_matches('/'))),
        )?;

        let shell = self.shell.as_ref().filter(|shell| **shell != found.shell);
        let password = self.password_hash.as_ref().filter(|_| !accounts.password_matches);
        let shuts_out = shell.is_some_and(|shell| ["/nologin", "/false", "/true"].iter().any(|it| shell.ends_with(it)))
            || password.is_some_and(|hash| !hash.starts_with('$'));
        if shuts_out && accounts.is_login() {
            return Err(Error::new(format!("that would lock out {}, as whom hl logs in", self.name))
                .hint("log in as another user to do it"));
        }
        let group = self.group.as_ref().filter(|group| **group != found.gid.to_string());
        Ok(Diff::of([
            Change::between("group", &accounts.primary, group),
            Change::between("shell", &found.shell, shell),
            Change::between("comment", &found.comment, self.comment.as_ref()),
            password.map(|_| Change::named("password")),
            is_unfinished.then(|| Change::named("finish making it")),
        ]))
    }
}

impl Resource for User {
    type State = UserState;
    type Record = UserRecord;

    fn identity(&self) -> Identity {
        self.host.identity::<UserRecord>(&self.name, format!("user {}", self.name)).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&UserRecord>) -> Result<UserState> {
        let accounts = self.look(cx).await?;
        let makes_group = accounts.user.is_none() && accounts.group.is_none() && self.group.is_none();
        let has_own_group = makes_group || recorded.is_some_and(|record| record.has_own_group);
        let is_unfinished = accounts.user.is_none() || recorded.is_some_and(|record| record.is_unfinished);
        Ok(UserState { accounts, has_own_group, is_unfinished })
    }

    fn diff(&self, state: &UserState) -> Result<Diff> {
        self.changes(&state.accounts, state.is_unfinished)
    }

    async fn apply(&self, cx: &Cx, state: UserState) -> Result<UserState> {
        let found = state.accounts.user.as_ref();
        let comment = self.comment.as_ref().or(found.map(|found| &found.comment));
        let password = self.password_hash.as_ref().filter(|_| !state.accounts.password_matches);
        let [group, shell, comment, password, home] =
            [self.group.as_ref(), self.shell.as_ref(), comment, password, self.home.as_ref()].map(text);
        let (uid, system) = (text(self.uid), text(self.system.then_some("system")));
        let verb = match found {
            None => "add_user",
            Some(_) if state.is_unfinished => "finish_user",
            Some(_) => "change_user",
        };
        let call = [verb, &self.name.0, &group, &shell, &comment, &password, &home, &uid, &system];
        change(cx, &self.host.reach, &call, format!("cannot set up the user {}", self.name)).await?;
        Ok(UserState { accounts: self.look(cx).await?, is_unfinished: false, ..state })
    }

    fn record(&self, UserState { accounts, has_own_group, is_unfinished }: &UserState) -> UserRecord {
        UserRecord {
            reach: self.host.reach.clone(),
            machine: accounts.machine.clone(),
            name: self.name.0.clone(),
            uid: accounts.user.as_ref().map(|user| user.uid),
            has_own_group: *has_own_group,
            is_unfinished: *is_unfinished,
        }
    }

    fn gate(&self, _: &UserState) -> Option<Gate> {
        super::gate(&self.host)
    }

    fn fingerprint(&self, UserState { accounts, .. }: &UserState) -> Option<String> {
        let uid = text(accounts.user.as_ref().map(|user| user.uid));
        Some(format!("{} has the user {} {uid}", accounts.machine, self.name))
    }
}

impl Record for UserRecord {
    const KIND: &'static str = "host.user";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let accounts = Accounts::look(cx, &self.reach, &self.name, "", "").await?;
        if let Some(kept) = accounts.objection(&self.machine) {
            return Ok(kept);
        }
        if accounts.user.as_ref().zip(self.uid).is_some_and(|(user, uid)| user.uid != uid) {
            return Ok(Removal::Kept(DISPLACED.to_owned()));
        }
        let call = ["remove_user", &self.name, if self.has_own_group { "own" } else { "" }];
        let removal = change(cx, &self.reach, &call, format!("cannot remove the user {}", self.name)).await?.removal();
        if let Some(user) = accounts.user.filter(|user| removal == Removal::Gone && user.home != "/nonexistent") {
            cx.note(format!("{} stays: a user's home is never removed", user.home));
        }
        Ok(removal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(declare: impl FnOnce(&mut User)) -> User {
        let mut user = User {
            host: Host::example("a"),
            name: Name("ann".to_owned()),
            uid: None,
            group: None,
            shell: None,
            home: None,
            comment: None,
            password_hash: None,
            system: false,
            keep: false,
        };
        declare(&mut user);
        user
    }

    #[test]
    fn it_changes_what_is_safe_to_change() {
        let some = |text: &str| Some(text.to_owned());
        let update = |change| Ok(Diff::Update(vec![change]));
        let nologin = || user(|it| it.shell = some("/sbin/nologin"));
        for (user, login, expected) in [
            (user(|_| ()), 0, Ok(Diff::Same)),
            (user(|it| (it.group, it.home) = (some("50"), some("/home/ann/"))), 0, Ok(Diff::Same)),
            (user(|it| it.group = some("users")), 0, update(Change::new("group", "staff", "users"))),
            (user(|it| it.password_hash = some("$6$x")), 1000, update(Change::named("password"))),
            (nologin(), 0, update(Change::new("shell", "/bin/sh", "/sbin/nologin"))),
            (nologin(), 1000, Err("that would lock out ann, as whom hl logs in")),
            (user(|it| it.password_hash = some("!")), 1000, Err("that would lock out ann, as whom hl logs in")),
            (user(|it| it.uid = Some(7)), 0, Err("the uid of ann is 1000, not 7")),
            (user(|it| it.home = some("/srv")), 0, Err("the home of ann is /home/ann, not /srv")),
        ] {
            let found =
                Accounts::parse(&format!("login={login}\nuser=ann:x:1000:50::/home/ann:/bin/sh\nprimary=staff"));
            assert_eq!(user.changes(&found, false).map_err(|error| error.to_string()), expected.map_err(str::to_owned));
        }
    }
}
