//! HTTP: a playbook's requests, downloads, and what the clients of other systems share.

mod bindings;
mod options;
mod request;
mod trust;

use std::time::Duration;

use hl_engine::{Cx, Error, Result, replace_file};

pub use self::bindings::declare;
pub use self::trust::{Fingerprint, Trust};
use crate::digest::digest;

const PATIENCE: Duration = Duration::from_secs(20);
const SILENCE: Duration = Duration::from_secs(30);
const LARGEST: usize = 256 << 20;

/// Fetches something small enough to hold in memory.
pub async fn get(cx: &Cx, url: &str) -> Result<Vec<u8>> {
    cx.progress(format!("downloading {url}"));
    let fetched = cx.retry(PATIENCE, async || get_once(url).await).await;
    fetched.map_err(|error| error.context(format!("cannot download {url}")))
}

/// Fetches a file that never changes under its URL, such as a release's, once for all runs.
/// It is kept only if `accept` takes it, so that a proxy's error page is not there for good.
pub async fn get_pinned<T>(cx: &Cx, url: &str, accept: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
    let path = cx.cache_dir().join("downloads").join(digest(url));
    if let Some(value) = tokio::fs::read(&path).await.ok().and_then(|content| accept(&content).ok()) {
        return Ok(value);
    }
    let content = get(cx, url).await?;
    let value = accept(&content).map_err(|error| error.context(url))?;
    replace_file(&path, &content, 0o600)?;
    Ok(value)
}

async fn get_once(url: &str) -> Result<Vec<u8>> {
    let client = Trust::System.client()?.redirect(reqwest::redirect::Policy::default());
    let client = client.read_timeout(SILENCE).build().map_err(classify)?;
    read_body(client.get(url).send().await.and_then(reqwest::Response::error_for_status).map_err(classify)?).await
}

async fn read_body(mut response: reqwest::Response) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(classify)? {
        content.extend(chunk);
        if content.len() > LARGEST {
            return Err(Error::new(format!("it is larger than {} MiB", LARGEST >> 20)));
        }
    }
    Ok(content)
}

/// Transient, unless trying again cannot help. The URL is left out, as it may hold a secret.
pub fn classify(error: reqwest::Error) -> Error {
    let may_pass = error.status().map_or(!error.is_builder(), |status| status.is_server_error() || status == 429);
    let error = Error::from_cause(&error.without_url());
    match error.to_string().split_once(trust::UNTRUSTED) {
        Some((_, why)) => Error::new(format!("{}{why}", trust::UNTRUSTED))
            .hint("if it is the server's own, trust it with `ca` or `fingerprint`; nothing was sent"),
        None if may_pass => Error::transient(error),
        None => error,
    }
}
