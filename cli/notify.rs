//! `--notify`: posts a command's result. The address is often a credential, so no message repeats it.

use std::time::Duration;

use hl_engine::event::Status;
use hl_engine::{Context as _, Error, Result};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::json;

use crate::render::{Digest, Mode, verdict};

const PATIENCE: Duration = Duration::from_secs(10);
/// ntfy turns a longer message into an attachment.
const LONGEST_MESSAGE: usize = 4000;

#[derive(Clone)]
pub struct Address {
    url: Url,
    is_ntfy: bool,
}

impl Address {
    /// `ntfy+` in front marks an ntfy server whose name does not show it.
    pub fn parse(text: &str) -> Result<Self> {
        let marked = text.strip_prefix("ntfy+");
        let url = Url::parse(marked.unwrap_or(text)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::usage("--notify takes a URL that starts with https://, http:// or ntfy+"))?;
        let is_ntfy = marked.is_some() || url.host_str().is_some_and(|host| host.starts_with("ntfy."));
        Ok(Self { url, is_ntfy })
    }

    /// Posts only after a failure or a change.
    pub fn post(&self, command: &str, digest: &Digest) -> Result<()> {
        if digest.summary.status == Status::Ok && digest.summary.tally.changed == 0 {
            return Ok(());
        }
        hl_stdlib::install_crypto();
        let cannot = "cannot send the notification";
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(cannot)?;
        let sent = runtime.block_on(async {
            let client = Client::builder().timeout(PATIENCE).build()?;
            self.request(&client, command, digest).send().await?.error_for_status()
        });
        runtime.shutdown_background();
        sent.map(drop).map_err(reqwest::Error::without_url).context(cannot)
    }

    fn request(&self, client: &Client, command: &str, digest: &Digest) -> RequestBuilder {
        let mode = if command == "plan" { Mode::Plan } else { Mode::Run };
        let title = format!("hl {command} {}: {}", digest.stack, verdict(&digest.summary, mode));
        let lines = [&digest.errors, &digest.changes].map(|lines| lines.iter().map(String::as_str));
        let mut text = [title.as_str()].into_iter().chain(lines.into_iter().flatten()).collect::<Vec<_>>().join("\n");
        text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));

        let request = client.post(self.url.clone());
        if self.is_ntfy {
            let priority = if digest.summary.status == Status::Ok { "default" } else { "high" };
            return request.header("Title", format!("hl {command}")).header("Priority", priority).body(text);
        }
        let mut body = json!(digest.summary);
        body["stack"] = json!(digest.stack);
        body["command"] = json!(command);
        body["changes"] = json!(digest.changes);
        body["errors"] = json!(digest.errors);
        // Chat services show this field.
        body["text"] = json!(text);
        request.header("Content-Type", "application/json").body(body.to_string())
    }
}
