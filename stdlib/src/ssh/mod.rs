//! SSH: one connection a host, with its host key checked before anything is sent.

mod channel;
mod connection;
mod known_hosts;
mod login;
mod openssh;
mod trust;

use std::fmt::{self, Display};
use std::num::NonZeroU16;
use std::path::PathBuf;

pub use connection::Connection;
use hl_engine::{Cx, Error, Key, Library, Result};
pub use login::stack_public_key;
pub use openssh::interact;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::host::{Host, Reach, Route};

pub const DEFAULT_PORT: u16 = 22;
/// The name of the stack's private key.
pub const STACK_KEY: &str = "ssh";
/// The stack's file of pinned host keys, in OpenSSH's format.
pub const PINNED: &str = "known_hosts";

/// Where to connect, and as whom. It holds no secret, so it can go into the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub address: String,
    pub port: u16,
    pub user: String,
    pub login: Login,
    /// The only key to accept, where the machine's maker has told it. Otherwise the known hosts decide.
    pub host_key: Option<String>,
}

/// Which keys to offer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Login {
    /// The stack's own, on a machine that it made.
    Stack,
    /// The one in this file.
    File(PathBuf),
    /// Those in OpenSSH's usual files, then the agent's.
    Personal,
}

impl Target {
    /// A machine that lets in the stack's key.
    pub fn of_stack(address: &str, user: &str, host_key: Option<String>) -> Self {
        Self { address: address.to_owned(), port: DEFAULT_PORT, user: user.to_owned(), login: Login::Stack, host_key }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            DEFAULT_PORT => f.write_str(&self.address),
            port => write!(f, "[{}]:{port}", self.address),
        }
    }
}

pub fn declare(library: &mut Library) {
    library
        .function("ssh::host(address, options?)", host)
        .doc(
            "A host reached over SSH. It connects on first use. A host key that is not in `~/.ssh/known_hosts` is \
             pinned for the stack, and a changed one stops the run.",
        )
        .example(r#"let nas = ssh::host("nas.lan", #{ user: "admin", sudo: true });"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    /// Who to log in as. Default: the user in `user@address`, else your own name.
    user: Option<String>,
    /// Default 22.
    port: Option<NonZeroU16>,
    /// A private key's file. Default: `~/.ssh/id_ed25519`, `id_ecdsa` and `id_rsa`, then the agent's keys.
    key: Option<PathBuf>,
    /// Does everything through `sudo`, which must need no password.
    sudo: bool,
}

async fn host(cx: Cx, address: String, options: Option<Options>) -> Result<Host> {
    let options = options.unwrap_or_default();
    let (user, address) = address.rsplit_once('@').map_or((None, address.as_str()), |(user, rest)| (Some(user), rest));
    if address.is_empty() || address.contains(char::is_whitespace) || address.matches(':').count() == 1 {
        return Err(Error::usage(format!("`{address}` is not a host's name or address"))
            .hint("a port goes in the options: #{ port: 2222 }"));
    }
    let own_name = || ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let user = options.user.or(user.map(str::to_owned)).or_else(own_name);
    let target = Target {
        address: address.to_owned(),
        port: options.port.map_or(DEFAULT_PORT, NonZeroU16::get),
        user: user
            .ok_or_else(|| Error::usage("no user is given, and USER is not set").hint("add #{ user: \"...\" }"))?,
        login: options.key.map_or(Login::Personal, |path| Login::File(cx.path(path))),
        host_key: None,
    };
    let key = Key::new("host", &target);
    Ok(Host::new(target.to_string(), address.to_owned(), key, Reach::new(Route::Ssh(target), options.sudo)))
}
