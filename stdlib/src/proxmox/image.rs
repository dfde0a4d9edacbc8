//! A cloud image on the web, and its checksum.

use std::str::FromStr;

use hl_engine::{Cx, Error, Result, parsed_from_text};
use reqwest::Url;

use crate::http;

#[derive(Clone, Debug)]
pub struct ImageUrl(pub Url);

impl ImageUrl {
    pub fn file(&self) -> &str {
        self.0.path().rsplit('/').next().unwrap_or_default()
    }

    /// Proxmox goes by a file's ending, and Ubuntu's `.img` is qcow2.
    pub fn format(&self) -> &str {
        self.file().rsplit('.').next().filter(|ending| ["raw", "vmdk"].contains(ending)).unwrap_or("qcow2")
    }
}

impl FromStr for ImageUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = Self(url.ok_or_else(|| format!("`{text}` is not a URL that starts with https:// or http://"))?);
        if [".gz", ".xz", ".zst", ".bz2", ".zip"].iter().any(|ending| url.file().ends_with(ending)) {
            return Err(format!("{} is compressed, and Proxmox imports no such image", url.file()));
        }
        Ok(url)
    }
}

parsed_from_text!(ImageUrl, "a URL");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum {
    pub algorithm: &'static str,
    pub hex: String,
}

impl Sum {
    fn parse(text: &str) -> Option<Self> {
        let (named, hex) = text.trim().split_once(':').map_or((None, text.trim()), |(name, hex)| (Some(name), hex));
        let (_, algorithm) = [(64, "sha256"), (128, "sha512")].into_iter().find(|(length, _)| *length == hex.len())?;
        let is_sound = named.is_none_or(|name| name.eq_ignore_ascii_case(algorithm)) && hex::decode(hex).is_ok();
        is_sound.then(|| Self { algorithm, hex: hex.to_lowercase() })
    }

    /// From a list in GNU's form, `HEX *NAME`, or in BSD's, `SHA256 (NAME) = HEX`.
    fn listed(list: &str, file: &str) -> Option<Self> {
        let is_file = |word: &str| word.trim_matches(['*', '(', ')']).trim_start_matches("./") == file;
        let mut lines = list.lines().filter(|line| line.split_whitespace().any(is_file));
        lines.find_map(|line| line.split_whitespace().find_map(Self::parse))
    }
}

#[derive(Clone, Debug)]
pub enum Checksum {
    Given(Sum),
    ListedAt(String),
}

impl Checksum {
    pub async fn of(&self, cx: &Cx, image: &ImageUrl) -> Result<Sum> {
        match self {
            Self::Given(sum) => Ok(sum.clone()),
            Self::ListedAt(url) => Sum::listed(&String::from_utf8_lossy(&http::get(cx, url).await?), image.file())
                .ok_or_else(|| Error::new(format!("{url} lists no SHA-256 or SHA-512 for {}", image.file()))),
        }
    }
}

impl FromStr for Checksum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with("https://") || text.starts_with("http://") {
            return Ok(Self::ListedAt(text.to_owned()));
        }
        let invalid = || format!("`{text}` is not a SHA-256 or SHA-512 in hexadecimal, nor the URL of a list of them");
        Sum::parse(text).map(Self::Given).ok_or_else(invalid)
    }
}

parsed_from_text!(Checksum, "a checksum");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_gives_the_sum_of_that_file_alone() {
        let (a, b, c) = ("a".repeat(64), "B".repeat(128), "c".repeat(64));
        let list = format!("{c} *x.img.manifest\r\n{a} *x.img\r\n# y.qcow2: 5 bytes\nSHA512 (y.qcow2) = {b}\n");
        assert_eq!(Sum::listed(&list, "x.img"), Some(Sum { algorithm: "sha256", hex: a }));
        assert_eq!(Sum::listed(&list, "y.qcow2"), Some(Sum { algorithm: "sha512", hex: b.to_lowercase() }));
        assert_eq!(Sum::listed(&list, "x"), None);
        for text in [String::new(), format!("sha512:{c}"), "g".repeat(64), "a".repeat(32)] {
            assert!(text.parse::<Checksum>().is_err(), "{text}");
        }
    }
}
