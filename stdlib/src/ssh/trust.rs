//! Decides whether a host key is the right one.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use hl_engine::{Context as _, Cx, Error, Result};
use russh::keys::known_hosts::known_host_keys_path;
use russh::keys::{Algorithm, HashAlg, PublicKey};

use super::{PINNED, Target};

/// What is known of a host's keys before connecting.
pub struct Trust {
    /// Each with where it is recorded.
    known: Vec<(PublicKey, String)>,
    revoked: Vec<PublicKey>,
}

/// Parallel branches pin at the same time.
#[derive(Default)]
struct Pinning(Mutex<()>);

impl Trust {
    pub fn load(cx: &Cx, target: &Target) -> Result<Self> {
        if let Some(key) = &target.host_key {
            let key = PublicKey::from_openssh(key).context("the machine's recorded host key is invalid")?;
            return Ok(Self { known: vec![(key, "the stack's ledger".to_owned())], revoked: Vec::new() });
        }
        let own: PathBuf = cx.path("~/.ssh/known_hosts");
        let own_text = String::from_utf8_lossy(&std::fs::read(&own).unwrap_or_default()).into_owned();
        let revoked = own_text.lines().filter_map(|line| entry(line.trim_start().strip_prefix("@revoked")?));

        let in_own = known_host_keys_path(&target.address, target.port, &own)
            .context(format!("cannot read {}", own.display()))?;
        let mut known: Vec<_> = in_own.into_iter().map(|(_, key)| (key, own.display().to_string())).collect();
        // The user's own file wins, so that accepting a new key there is enough.
        if known.is_empty() {
            let place = cx.stack_dir()?.join(PINNED).display().to_string();
            let pinned = cx.read_stack_file(PINNED)?;
            let pinned = pinned.lines().filter_map(entry).filter(|(host, _)| *host == target.to_string());
            known.extend(pinned.map(|(_, key)| (key, place.clone())));
        }
        Ok(Self { known, revoked: revoked.map(|(_, key)| key).collect() })
    }

    /// Whether to ask for this type first. A host that showed another type of key would look changed.
    pub fn prefers(&self, algorithm: &Algorithm) -> bool {
        self.known.iter().any(|(key, _)| match (key.algorithm(), algorithm) {
            (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }) => true,
            (known, _) => known == *algorithm,
        })
    }

    /// Accepts a known key, pins a first one, and refuses any other.
    pub fn check(&self, cx: &Cx, target: &Target, shown: &PublicKey) -> Result<()> {
        let fingerprint = |key: &PublicKey| key.fingerprint(HashAlg::Sha256);
        if self.revoked.iter().any(|key| key.key_data() == shown.key_data()) {
            return Err(Error::new(format!("the host key of {target} is revoked: {}", fingerprint(shown))));
        }
        match self.known.first() {
            _ if self.known.iter().any(|(key, _)| key.key_data() == shown.key_data()) => Ok(()),
            Some((key, place)) => Err(Error::new(format!("the host key of {target} has changed"))
                .detail("expected", format!("{} (from {place})", fingerprint(key)))
                .detail("shown", fingerprint(shown))
                .hint(format!("someone may be in between; if the host was reinstalled, remove its key from {place}"))),
            None => {
                let pinning = cx.shared::<Pinning>();
                let _alone = pinning.0.lock().unwrap_or_else(PoisonError::into_inner);
                let key = shown.to_openssh().context("cannot encode the host key")?;
                cx.note(format!("{target} is new; its host key is {}", fingerprint(shown)));
                cx.write_stack_file(PINNED, &format!("{}{target} {key}\n", cx.read_stack_file(PINNED)?))
            }
        }
    }
}

fn entry(line: &str) -> Option<(&str, PublicKey)> {
    let mut words = line.split_whitespace();
    Some((words.next()?, russh::keys::parse_public_key_base64(words.nth(1)?).ok()?))
}
