//! An apt source and the key that alone may sign it, as two files.

use hl_engine::{Cx, Error, Result};
use serde_json::json;

use crate::host::{File, Host, digest, quote};
use crate::http;

const TRIAL: &str = include_str!("../scripts/apt-source-check.sh");

pub struct SigningKey {
    content: Vec<u8>,
    /// apt tells the two forms by the file's name.
    extension: &'static str,
}

impl SigningKey {
    pub fn new(content: &[u8]) -> Result<Self> {
        let extension = match content {
            _ if String::from_utf8_lossy(content).contains("-----BEGIN PGP PUBLIC KEY BLOCK-----") => "asc",
            // The tags of a public key's packet.
            [0x98..=0x9a | 0xc6, ..] => "gpg",
            _ if str::from_utf8(content).is_ok_and(|text| !hl_engine::known(text)) => "asc",
            _ => return Err(Error::new("that is not an OpenPGP public key")),
        };
        Ok(Self { content: content.to_vec(), extension })
    }

    /// Without a checksum it is fetched on every run, as its owner may extend or replace it.
    pub async fn fetch(cx: &Cx, url: &str, sha256: Option<&str>) -> Result<Self> {
        let Some(expected) = sha256 else {
            if !url.starts_with("https://") {
                return Err(Error::usage("a key that does not come over HTTPS needs `key_sha256`"));
            }
            return Self::new(&http::get(cx, url).await?).map_err(|error| error.context(url));
        };
        let accept = |content: &[u8]| match digest(content) {
            found if found == expected => Self::new(content),
            found => Err(Error::new(format!("its SHA-256 is {found}, not {expected}"))),
        };
        http::get_pinned(cx, url, accept).await
    }
}

pub struct AptRepository {
    pub name: String,
    pub url: String,
    pub suites: Vec<String>,
    pub components: Vec<String>,
    pub architectures: Vec<String>,
}

impl AptRepository {
    /// The key's file if there is one, then the source's. apt tries the two together before either is installed.
    pub fn files(&self, cx: &Cx, host: &Host, key: Option<SigningKey>) -> Result<Vec<File>> {
        let Self { name, url, suites, components, architectures } = self;
        let key = key.map(|key| File::new(host, format!("/etc/apt/keyrings/{name}.{}", key.extension), key.content));
        let variables = json!({
            "url": url, "suites": suites, "components": components, "architectures": architectures,
            "key": key.as_ref().map(|key| &key.path),
        });
        let text = cx.template("host/apt.sources.j2", variables)?;
        let tried = |file: File| {
            let arguments = quote::words([name, &text, &file.path]);
            File { validate: Some(format!("set -- {arguments}\n{TRIAL}")), ..file }
        };
        let source = File::new(host, format!("/etc/apt/sources.list.d/{name}.sources"), text.as_str());
        Ok(key.into_iter().chain([source]).map(tried).collect())
    }

    /// Nothing may add a field to the file, or make one that apt cannot read.
    pub fn check(&self) -> Result<()> {
        let Self { name, url, suites, components, architectures } = self;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err(Error::usage(format!(
                "`{name}` cannot name a repository: use letters, digits, `_`, `-` and `.`"
            )));
        }
        let mut words = [url].into_iter().chain(suites).chain(components).chain(architectures);
        if let Some(word) = words.find(|word| word.is_empty() || word.contains(char::is_whitespace)) {
            return Err(Error::usage(format!("`{word}` is not one word")).hint("give each as an item of its own"));
        }
        if suites.is_empty() || suites.iter().any(|suite| suite.ends_with('/') != components.is_empty()) {
            return Err(Error::usage("give `suites` with `components`, or only suites that end in `/`"));
        }
        Ok(())
    }
}
