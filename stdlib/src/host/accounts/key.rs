//! A key in a user's `authorized_keys`.

use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result};
use russh::keys::{HashAlg, PublicKey};
use serde::{Deserialize, Serialize};

use super::{Accounts, LOOKUP, Name, UserRecord};
use crate::host::lines::Lines;
use crate::host::path::{Found, Kind, Place};
use crate::host::{Attributes, Content, Host, Job, Mode, Reach};

/// USER. Leaves the file's path for the inspection, and prints the home with its links followed.
const LOOK: &str = r#"account_status "$1" '' ''
home=$(account passwd "$1" | cut -d: -f6)
hl_path=${home:-/nonexistent}/.ssh/authorized_keys
[ -z "$home" ] || echo "home=$(cd -P "$home" 2>/dev/null && pwd)""#;
/// DIRECTORY UID GID. It gets its name last, so that a kill leaves none that is root's.
const MAKE_DIRECTORY: &str = r#"[ ! -d "$1" ] || exit 0
rmdir "$1.hl" 2>/dev/null
mkdir -m 700 "$1.hl" && chown -h "$2:$3" "$1.hl" && mv "$1.hl" "$1" || exit
! command -v restorecon >/dev/null || restorecon "$1""#;

/// One line of the file.
#[derive(Debug)]
struct KeyLine {
    options: String,
    key: PublicKey,
}

impl KeyLine {
    fn parse(line: &str) -> Option<Self> {
        let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
        let key = |text: &str| PublicKey::from_openssh(&text.split_whitespace().collect::<Vec<_>>().join(" ")).ok();
        if let Some(key) = key(line) {
            return Some(Self { options: String::new(), key });
        }
        let (mut quoted, mut escaped) = (false, false);
        let end = line.find(|c: char| {
            quoted ^= c == '"' && !escaped;
            escaped = c == '\\';
            c.is_whitespace() && !quoted
        })?;
        Some(Self { options: line[..end].to_owned(), key: key(&line[end..])? })
    }

    fn is(&self, key: &PublicKey) -> bool {
        self.key.key_data() == key.key_data()
    }
}

fn holds(line: &str, key: &PublicKey) -> bool {
    KeyLine::parse(line).is_some_and(|line| line.is(key))
}

pub struct AuthorizedKey {
    host: Host,
    user: Name,
    text: String,
    line: KeyLine,
    keep: bool,
}

pub struct KeyState {
    accounts: Accounts,
    /// With links followed. Empty if there is none.
    home: String,
    file: Found,
}

#[derive(Serialize, Deserialize)]
pub struct KeyRecord {
    reach: Reach,
    #[serde(flatten)]
    place: Place,
    user: String,
    key: String,
}

impl AuthorizedKey {
    /// One for each line of `text` that is not empty or a comment. An error never shows the text, which may be private.
    pub fn all(host: &Host, user: &Name, text: &str, keep: bool) -> Result<Vec<Self>> {
        if text.contains("PRIVATE KEY") {
            return Err(
                Error::usage("that is a private key").hint("give the public one, from the file that ends in .pub")
            );
        }
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let key = |(text, number): (&str, usize)| {
            let line = KeyLine::parse(text).ok_or_else(|| {
                Error::usage(format!("line {number} of the keys is not a whole public key"))
                    .hint("a key is one line, such as `ssh-ed25519 AAAA... name`; for a file, use `read_file(path)`")
            })?;
            Ok(Self { host: host.clone(), user: user.clone(), text: text.to_owned(), line, keep })
        };
        let keys: Vec<Self> =
            lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(key).collect::<Result<_>>()?;
        if keys.is_empty() { Err(Error::usage("no key is given")) } else { Ok(keys) }
    }

    fn name(&self) -> String {
        self.line.key.fingerprint(HashAlg::Sha256).to_string()
    }

    /// The options of each line that has the key.
    fn options_in(&self, file: &Found) -> Vec<String> {
        let lines = Lines::of(file.bytes());
        lines
            .texts()
            .filter_map(|line| KeyLine::parse(&line))
            .filter(|it| it.is(&self.line.key))
            .map(|it| it.options)
            .collect()
    }
}

impl Resource for AuthorizedKey {
    type State = KeyState;
    type Record = KeyRecord;

    fn identity(&self) -> Identity {
        let Self { host, user, .. } = self;
        let comment = self.text.rsplit(char::is_whitespace).next().filter(|_| !self.line.key.comment().is_empty());
        let title = format!("key {} for {user}", comment.map_or_else(|| self.name(), str::to_owned));
        let identity = host.identity::<KeyRecord>(format!("{user} {}", self.name()), title);
        identity.needs([host.key.child(UserRecord::KIND, user)]).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&KeyRecord>) -> Result<KeyState> {
        let look = Job::script(&format!("{LOOKUP}\n{LOOK}"), [&self.user.0]);
        let (printed, file) = self.host.open(cx, &look, &format!("the authorized keys of {}", self.user)).await?;
        let home = crate::host::job::Fields::of(&printed).get("home").to_owned();
        Ok(KeyState { accounts: Accounts::parse(&printed), home, file: file.recalling(recorded.map(|it| &it.place)) })
    }

    fn diff(&self, KeyState { accounts, home, file }: &KeyState) -> Result<Diff> {
        let found = self.options_in(file);
        if found.contains(&self.line.options) {
            return Ok(Diff::Same);
        }
        // Or a user could have root write to any file. Root's own may be a link, as it is on Proxmox.
        let is_unprivileged = accounts.user.as_ref().is_some_and(|user| user.uid != 0);
        if is_unprivileged && !home.is_empty() && !file.place.path.starts_with(&format!("{home}/")) {
            let path = &file.place.path;
            return Err(Error::new(format!("the authorized keys of {} lead out of its home, to {path}", self.user))
                .hint("if that is intended, put the key there with `line`"));
        }
        Ok(found.first().map_or(Diff::Create, |it| Diff::Update(vec![Change::new("options", it, &self.line.options)])))
    }

    async fn apply(&self, cx: &Cx, state: KeyState) -> Result<KeyState> {
        let (reach, KeyState { accounts, home, file }) = (&self.host.reach, &state);
        let Some(user) = &accounts.user else {
            return Err(Error::new(format!("there is no user {}", self.user)).hint("declare it first, with `user`"));
        };
        if home.is_empty() {
            return Err(Error::new(format!("the home of {}, {}, does not exist", self.user, user.home)));
        }
        let lines = Lines::of(file.bytes());
        let replaced = lines.find(|line| holds(line, &self.line.key));
        let restricts = !replaced.is_empty() && !self.line.options.is_empty();
        if restricts && accounts.is_login() && reach.offers(cx, self.line.key.key_data()).await? {
            return Err(Error::new("those options might lock out the key with which hl logs in")
                .hint("log in with another key to set them"));
        }
        let mut attributes = Attributes::default();
        if file.kind == Kind::Absent {
            let (uid, gid) = (user.uid.to_string(), user.gid.to_string());
            let job = Job::script(MAKE_DIRECTORY, [&format!("{home}/.ssh"), &uid, &gid]);
            reach.run(cx, &job).await?.or_fail(format!("cannot make {home}/.ssh"))?;
            attributes = Attributes { mode: Some(Mode(0o600)), owner: Some(uid), group: Some(gid) };
        }
        Content::new(lines.with(&self.text, &replaced, lines.end()))
            .install(cx, reach, file, &attributes, None)
            .await?;
        Ok(state)
    }

    fn record(&self, state: &KeyState) -> KeyRecord {
        let key = PublicKey::from(self.line.key.key_data().clone()).to_openssh().unwrap_or_default();
        KeyRecord { reach: self.host.reach.clone(), place: state.file.place.clone(), user: self.user.0.clone(), key }
    }

    fn gate(&self, state: &KeyState) -> Option<Gate> {
        Some(state.file.gate(&self.host))
    }

    fn fingerprint(&self, state: &KeyState) -> Option<String> {
        Some(format!("{}/{}", state.file.place.fingerprint(), self.name()))
    }
}

impl Record for KeyRecord {
    const KIND: &'static str = "host.authorized_key";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let key = KeyLine::parse(&self.key).ok_or_else(|| Error::new("the ledger's copy of the key is damaged"))?.key;
        let is_login = Accounts::look(cx, &self.reach, &self.user, "", "").await?.is_login();
        let is_in_use = is_login && self.reach.offers(cx, key.key_data()).await?;
        let rest = |content: &[u8]| {
            let rest = Lines::of(content).without(|line| holds(line, &key));
            let is_last = is_login && Lines::of(&rest).texts().all(|line| KeyLine::parse(&line).is_none());
            Ok(match (rest != content, is_in_use, is_last) {
                (true, true, _) => Err("hl logs in with it"),
                (true, _, true) => Err("it is the last key of the user as whom hl logs in"),
                _ => Ok(rest),
            })
        };
        self.place.take_out_unless(cx, &self.reach, rest).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGHxkxZaJzaN5NhEj3IsLi4VImc5AJiHZJ53EbhNaCgw";

    #[test]
    fn a_key_is_found_behind_its_options_and_never_inside_them() {
        let command = format!(r#"command="echo \" {KEY} ",no-pty"#);
        for (line, options) in [
            (KEY.to_owned(), Some("")),
            (format!("  {}  Ann's laptop\r", KEY.replace(' ', "\t")), Some("")),
            (format!("restrict {KEY} a"), Some("restrict")),
            (format!("{command} {KEY}"), Some(&command)),
            (command.clone(), None),
            (format!("# {KEY}"), None),
            (KEY[..KEY.len() - 4].to_owned(), None),
        ] {
            assert_eq!(KeyLine::parse(&line).map(|line| line.options).as_deref(), options, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_comment_changes_which_key_a_line_holds(comment in "\\PC{0,30}") {
            let (line, key) = (format!("no-pty {KEY} {comment}"), KeyLine::parse(KEY).unwrap().key);
            prop_assert!(holds(&line, &key));
            prop_assert!(!holds(&comment, &key));
        }
    }
}
