//! Where a cluster's API is, and who to be there.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use hl_engine::{Credential, parsed_from_text};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::http::Trust;

const PORT: u16 = 8006;

/// It holds no secret, so it can go into the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    pub url: ApiUrl,
    pub trust: Trust,
    pub login: Login,
    /// How long a call that fails in passing is tried again.
    pub patience: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Login {
    Token { id: String, secret: Credential },
    Password { user: String, password: Credential },
}

impl Login {
    /// The token's id, or the user.
    pub fn name(&self) -> &str {
        match self {
            Self::Token { id, .. } => id,
            Self::Password { user, .. } => user,
        }
    }
}

/// What comes before `/api2/json`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ApiUrl(String);

impl FromStr for ApiUrl {
    type Err = String;

    /// Also takes a bare host, and what the browser's address bar shows.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err("the URL must hold no credentials: give them as options".to_owned());
        }
        let invalid = || format!("`{text}` is not a URL like \"https://pve.lan:{PORT}\"");
        let is_bare = !text.contains("://");
        let whole = if is_bare { format!("https://{}", text.trim()) } else { text.to_owned() };
        let mut url = Url::parse(&whole).ok().filter(|_| hl_engine::known(text)).ok_or_else(invalid)?;
        if url.scheme() != "https" {
            return Err(format!("`{text}` must start with https://, as Proxmox speaks nothing else"));
        }
        if is_bare && url.port().is_none() && !text.contains(":443") {
            url.set_port(Some(PORT)).map_err(|()| invalid())?;
        }
        let path = url.path().trim_end_matches('/').trim_end_matches("/api2/json");
        Ok(Self(format!("{}{path}", url.origin().ascii_serialization())))
    }
}

impl Display for ApiUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

parsed_from_text!(ApiUrl, "a URL");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_paste_it() {
        for (text, expected) in [
            ("pve.lan", "https://pve.lan:8006"),
            ("pve.lan:443", "https://pve.lan"),
            ("https://pve.lan:8006/api2/json/", "https://pve.lan:8006"),
            ("https://[::1]:8006/#v1:0:18", "https://[::1]:8006"),
            ("https://proxy.lan/pve/", "https://proxy.lan/pve"),
        ] {
            assert_eq!(text.parse::<ApiUrl>().unwrap().to_string(), expected);
        }
        for text in ["", "http://pve.lan:8006", "https://root:hunter2@pve.lan", "pve lan", "pve:port"] {
            assert!(!text.parse::<ApiUrl>().unwrap_err().contains("hunter2"), "{text}");
        }
    }
}
