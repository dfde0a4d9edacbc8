//! `user`, `group` and `authorized_key`.

use hl_engine::{Cx, Error, Handle, Library, Result, known};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::{Applied, KeepOptions, Word};
use crate::host::Host;
use crate::host::accounts::{
    AuthorizedKey, Group, GroupRecord, KeyRecord, Membership, MembershipRecord, Name, User, UserRecord,
};

pub fn declare(library: &mut Library) {
    library.resource::<UserRecord>();
    library.resource::<GroupRecord>();
    library.resource::<MembershipRecord>();
    library.resource::<KeyRecord>();
    library
        .function("Host.user(name, options?)", user)
        .doc(
            "A user, whose home is the result's `path`. What is not declared stays as it is. `destroy` never removes \
             a home, nor the user as whom `hl` logs in.",
        )
        .example(r#"localhost(#{ sudo: true }).user("ann", #{ groups: ["sudo"], shell: "/bin/bash" });"#);
    library
        .function("Host.group(name, options?)", group)
        .doc("A group. `destroy` removes it once it has no members.")
        .example(r#"localhost(#{ sudo: true }).group("media", #{ gid: 2000 });"#);
    library
        .function("Host.authorized_key(user, keys, options?)", authorized_key)
        .doc(
            "Lets a user log in with these public keys, one a line as in `authorized_keys`. Other keys stay. The key \
             with which `hl` logs in is never taken out.",
        )
        .example(r#"ssh::host("nas.lan").authorized_key("ann", read_file("~/.ssh/id_ed25519.pub"));"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct UserOptions {
    /// It cannot be changed later.
    uid: Option<u32>,
    /// Its primary group, which must exist. For a new user, the default is one of its own name.
    #[serde(deserialize_with = "name_or_number")]
    group: Option<Word>,
    /// More groups, which must exist. It stays in any others.
    groups: Vec<Name>,
    /// For a new user, the default is bash if the host has it, and nologin with `system`.
    #[serde(deserialize_with = "absolute_path")]
    shell: Option<String>,
    /// It cannot be changed later. Default: /home/NAME, and none with `system`.
    #[serde(deserialize_with = "absolute_path")]
    home: Option<String>,
    /// The full name.
    #[serde(deserialize_with = "any_text")]
    comment: Option<String>,
    /// As in /etc/shadow, such as from `bcrypt`; "*" allows no password. A new user has none.
    #[serde(deserialize_with = "hash")]
    password_hash: Option<String>,
    /// A new user is one for a service.
    system: bool,
    /// Leaves it, and its groups, when the stack is destroyed.
    keep: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct GroupOptions {
    /// It cannot be changed later.
    gid: Option<u32>,
    /// A new group is one for a service.
    system: bool,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

/// Refuses what would not stay one field of an account's entry, or is not what `fits`. It never shows the value.
fn field<E: de::Error>(value: Option<&str>, rule: &str, fits: fn(&str) -> bool) -> Result<(), E> {
    match value {
        Some(text) if text.contains(|c: char| c == ':' || c.is_control()) => {
            Err(E::custom("it cannot hold a colon or a line break"))
        }
        Some(text) if known(text) && !fits(text) => Err(E::custom(format!("it must be {rule}"))),
        _ => Ok(()),
    }
}

fn text_field<'de, D: Deserializer<'de>>(
    input: D,
    rule: &str,
    fits: fn(&str) -> bool,
) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    field(text.as_deref(), rule, fits).map(|()| text)
}

fn any_text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    text_field(input, "text", |_| true)
}

fn absolute_path<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    text_field(input, "an absolute path", |it| it.starts_with('/'))
}

fn hash<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let is_hash = |text: &str| text.starts_with(['!', '*']) || (text.starts_with('$') && text.matches('$').count() > 2);
    text_field(input, "a hash, such as `bcrypt(password(\"ann\"))` gives", is_hash)
}

fn name_or_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Word>, D::Error> {
    let word = Option::<Word>::deserialize(input)?;
    let fits = |text: &str| text.parse::<Name>().is_ok() || text.parse::<u32>().is_ok();
    field(word.as_ref().map(Word::text).as_deref(), "a name or a number", fits).map(|()| word)
}

async fn user(cx: Cx, Handle(host): Handle<Host>, name: Name, options: Option<UserOptions>) -> Result<Applied> {
    let UserOptions { uid, group, groups, shell, home, comment, password_hash, system, keep } =
        options.unwrap_or_default();
    let group = group.as_ref().map(Word::text);
    let user =
        User { host: host.clone(), name: name.clone(), uid, group, shell, home, comment, password_hash, system, keep };
    user.password_hash.iter().filter(|hash| hash.starts_with('$')).for_each(|hash| cx.mask(hash));
    let converged = cx.converge(&user).await?;
    let mut changed = converged.changed;
    for group in groups {
        changed |= cx.converge(&Membership { host: host.clone(), user: name.clone(), group, keep }).await?.changed;
    }
    let home = converged.state.and_then(|state| state.accounts.user).map(|found| found.home).or(user.home);
    Ok(Applied::new(&host, Some(home.unwrap_or_else(|| cx.unknown())), changed))
}

async fn group(cx: Cx, Handle(host): Handle<Host>, name: Name, options: Option<GroupOptions>) -> Result<Applied> {
    let GroupOptions { gid, system, keep } = options.unwrap_or_default();
    Applied::of(&cx, &host, None, &Group { host: host.clone(), name, gid, system, keep }).await
}

async fn authorized_key(
    cx: Cx,
    Handle(host): Handle<Host>,
    user: Name,
    keys: String,
    options: Option<KeepOptions>,
) -> Result<Applied> {
    if !known(&keys) {
        return Err(Error::unknowable("the key"));
    }
    let mut changed = false;
    for key in AuthorizedKey::all(&host, &user, &keys, options.unwrap_or_default().keep)? {
        changed |= cx.converge(&key).await?.changed;
    }
    Ok(Applied::new(&host, None, changed))
}
