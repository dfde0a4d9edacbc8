//! Logs in with keys.

use std::path::Path;
use std::sync::Arc;

use hl_engine::{Context as _, Cx, Error, Result};
use russh::client::{Handle, Handler};
use russh::keys::ssh_key::LineEnding;
use russh::keys::{Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, key};

use super::connection::lost;
use super::{Login, Target};

const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

fn stack_key(cx: &Cx) -> Result<PrivateKey> {
    let generate = || {
        let key =
            PrivateKey::random(&mut key::safe_rng(), Algorithm::Ed25519).and_then(|key| key.to_openssh(LineEnding::LF));
        key.map(|text| text.to_string()).context("cannot generate an SSH key")
    };
    PrivateKey::from_openssh(cx.private_key(super::STACK_KEY, generate)?).context("the stack's SSH key is invalid")
}

/// The line for `authorized_keys` that lets this stack in.
pub fn stack_public_key(cx: &Cx) -> Result<String> {
    let key = stack_key(cx)?.public_key().to_openssh().context("cannot encode the stack's SSH key")?;
    Ok(format!("{key} hl-{}", cx.mark()?.stack))
}

pub(super) async fn authenticate(cx: &Cx, session: &mut Handle<impl Handler>, target: &Target) -> Result<()> {
    let mut login = Attempts { session, user: &target.user, tried: Vec::new(), refused: Vec::new() };
    let accepted = match &target.login {
        Login::Stack => login.key(stack_key(cx)?, "the stack's key").await,
        Login::File(path) => login.file(path).await,
        Login::Personal => login.personal(cx).await,
    };
    let hint = match (accepted, login.session.is_closed()) {
        (Ok(true), _) => return Ok(()),
        // The server hangs up at its `MaxAuthTries`, and would do so again.
        (_, true) if login.refused.len() > 1 => "it hung up after too many keys; name the right one with `key`",
        (Ok(false), true) => return Err(lost(russh::Error::Disconnect)),
        (Ok(false), false) => "check the user's name, and that the key is in that user's authorized_keys",
        (Err(error), _) => return Err(error),
    };
    let tried = if login.tried.is_empty() { "nothing: no key was found".to_owned() } else { login.tried.join("\n") };
    Err(Error::new(format!("{target} refused the login as {}", target.user)).detail("tried", tried).hint(hint))
}

struct Attempts<'a, H: Handler> {
    session: &'a mut Handle<H>,
    user: &'a str,
    tried: Vec<String>,
    /// A server allows few attempts, so no key is offered twice.
    refused: Vec<PublicKey>,
}

impl<H: Handler> Attempts<'_, H> {
    async fn personal(&mut self, cx: &Cx) -> Result<bool> {
        // These go first, as an agent with many keys would use up the attempts.
        for path in USUAL_KEYS.map(|path| cx.path(path)).iter().filter(|path| path.exists()) {
            match self.file(path).await {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => self.tried.push(error.to_string()),
            }
        }
        self.agent(None).await
    }

    async fn file(&mut self, path: &Path) -> Result<bool> {
        let text = std::fs::read_to_string(path).context(format!("cannot read the key {}", path.display()))?;
        match PrivateKey::from_openssh(&text) {
            Ok(locked) if locked.is_encrypted() => {
                self.tried.push(format!("{} has a passphrase, so it must be in the agent", path.display()));
                self.agent(Some(locked.public_key())).await
            }
            _ => {
                let key = russh::keys::decode_secret_key(&text, None);
                self.key(key.context(format!("{} is not a private key", path.display()))?, path.display()).await
            }
        }
    }

    async fn key(&mut self, key: PrivateKey, name: impl std::fmt::Display) -> Result<bool> {
        self.tried.push(name.to_string());
        let public = key.public_key().clone();
        let hash = self.hash_for(&public).await?;
        let answer = self.session.authenticate_publickey(self.user, PrivateKeyWithHashAlg::new(Arc::new(key), hash));
        let accepted = answer.await.map_err(lost)?.success();
        self.refused.extend((!accepted).then_some(public));
        Ok(accepted)
    }

    #[cfg(unix)]
    async fn agent(&mut self, only: Option<&PublicKey>) -> Result<bool> {
        use russh::keys::agent::{AgentIdentity, client::AgentClient};
        let Ok(mut agent) = AgentClient::connect_env().await else { return Ok(false) };
        for identity in agent.request_identities().await.unwrap_or_default() {
            let AgentIdentity::PublicKey { key, comment } = identity else { continue };
            let is_it = |other: &PublicKey| other.key_data() == key.key_data();
            if !only.is_none_or(is_it) || self.refused.iter().any(is_it) || self.session.is_closed() {
                continue;
            }
            self.tried.push(format!("{comment} (agent)"));
            let hash = self.hash_for(&key).await?;
            let answer = self.session.authenticate_publickey_with(self.user, key.clone(), hash, &mut agent).await;
            if answer.is_ok_and(|answer| answer.success()) {
                return Ok(true);
            }
            self.refused.push(key);
        }
        Ok(false)
    }

    #[cfg(not(unix))]
    async fn agent(&mut self, _only: Option<&PublicKey>) -> Result<bool> {
        Ok(false)
    }

    /// Without a hash, an RSA key signs with SHA-1, which servers no longer take.
    async fn hash_for(&self, key: &PublicKey) -> Result<Option<HashAlg>> {
        if !key.algorithm().is_rsa() {
            return Ok(None);
        }
        Ok(self.session.best_supported_rsa_hash().await.map_err(lost)?.unwrap_or(Some(HashAlg::Sha512)))
    }
}
