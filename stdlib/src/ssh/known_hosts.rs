//! Reads OpenSSH's `known_hosts` format. russh's reader misses wildcards, tabs and markers, so a known host looks new.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit as _, Mac as _};
use russh::keys::PublicKey;
use sha1::Sha1;

use super::pattern;

pub struct Entry<'a> {
    /// `@revoked` or `@cert-authority`.
    pub marker: Option<&'a str>,
    hosts: &'a str,
    key: &'a str,
}

pub fn entries(text: &str) -> impl Iterator<Item = Entry<'_>> {
    text.lines().filter_map(|line| {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@'));
        let hosts = words.next().filter(|word| !word.starts_with('#'))?;
        Some(Entry { marker, hosts, key: words.nth(1)? })
    })
}

impl Entry<'_> {
    /// `None` for a key that cannot be read, which still shows that the host is not new.
    pub fn key(&self) -> Option<PublicKey> {
        russh::keys::parse_public_key_base64(self.key).ok()
    }

    /// `host` is `name` or `[name]:port`.
    pub fn covers(&self, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        if let Some(hashed) = self.hosts.strip_prefix("|1|") {
            return is_hash_of(hashed, &host).unwrap_or(false);
        }
        pattern::list_covers(self.hosts.to_ascii_lowercase().split(','), &host)
    }
}

fn is_hash_of(hashed: &str, host: &str) -> Option<bool> {
    let (salt, hash) = hashed.split_once('|')?;
    let hmac = Hmac::<Sha1>::new_from_slice(&STANDARD.decode(salt).ok()?).ok()?;
    Some(hmac.chain_update(host).verify_slice(&STANDARD.decode(hash).ok()?).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_what_they_do_for_openssh() {
        for (hosts, host, covered) in [
            ("a,NAS.lan", "nas.LAN", true),
            ("nas", "nas.lan", false),
            ("nas", "[nas]:2222", false),
            ("[nas]:22??", "[nas]:2222", true),
            ("*.lan", "nas.lan", true),
            ("*.lan,!nas.*", "nas.lan", false),
            ("!other", "nas", false),
            ("|1|broken", "nas", false),
        ] {
            assert_eq!(Entry { marker: None, hosts, key: "" }.covers(host), covered, "{hosts} {host}");
        }
    }
}
