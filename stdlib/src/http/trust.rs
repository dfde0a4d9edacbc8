//! Which certificates a TLS server may show.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use hl_engine::{Context as _, Cx, Error, Result, parsed_from_text};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

const CONNECT: Duration = Duration::from_secs(10);
const PEM_START: &str = "-----BEGIN CERTIFICATE-----";
/// Starts the text of a refusal, which reaches a caller only as text.
pub(super) const UNTRUSTED: &str = "the server's certificate is not trusted";

/// It holds no secret, so it can go into the ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// Those that this machine's store vouches for.
    #[default]
    System,
    /// These, as PEM, and those that they signed.
    Authority(String),
    /// This one alone, whatever its names and dates.
    Fingerprint(Fingerprint),
    Any,
}

impl Trust {
    /// From a function's options, where empty text means none. `ca` is a file, or PEM text.
    pub fn new(cx: &Cx, ca: Option<&str>, fingerprint: Option<Fingerprint>, insecure: bool) -> Result<Self> {
        match (ca.filter(|ca| !ca.is_empty()), fingerprint, insecure) {
            (None, None, false) => Ok(Self::System),
            (Some(pem), None, false) if pem.contains(PEM_START) => Self::authority(pem),
            (Some(file), None, false) => {
                let path: PathBuf = cx.path(file);
                let read = std::fs::read(&path).map_err(Error::usage);
                let trust = read.and_then(|pem| Self::authority(&String::from_utf8_lossy(&pem)));
                trust.map_err(|error| error.context(format!("cannot use {} as `ca`", path.display())))
            }
            (None, Some(fingerprint), false) => Ok(Self::Fingerprint(fingerprint)),
            (None, None, true) => {
                cx.warn("`insecure: true` accepts any certificate, so whoever is in between can read the credentials");
                Ok(Self::Any)
            }
            _ => Err(Error::usage("give only one of `ca`, `fingerprint` and `insecure`")),
        }
    }

    /// Keeps the certificates alone, since a server's PEM file often holds its key too.
    fn authority(pem: &str) -> Result<Self> {
        const END: &str = "-----END CERTIFICATE-----";
        let bodies = pem.split(PEM_START).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
        let pem: String = bodies.map(|body| format!("{PEM_START}{body}{END}\n")).collect();
        roots(&pem)?;
        Ok(Self::Authority(pem))
    }

    /// A client that follows no redirect, as one could carry credentials elsewhere. The caller adds a read timeout.
    pub fn client(&self) -> Result<reqwest::ClientBuilder> {
        let client = reqwest::Client::builder().user_agent(concat!("hl/", env!("CARGO_PKG_VERSION")));
        let client = client.connect_timeout(CONNECT).redirect(reqwest::redirect::Policy::none());
        Ok(client.tls_backend_preconfigured(self.tls()?))
    }

    pub fn tls(&self) -> Result<ClientConfig> {
        let provider = CryptoProvider::get_default().ok_or_else(|| Error::new("TLS is not set up"))?.clone();
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let verifier = Arc::new(Verifier { trust: self.clone(), provider });
        let builder = builder.context("cannot set up TLS")?.dangerous();
        Ok(builder.with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}

fn certificates(pem: &str) -> impl Iterator<Item = CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok)
}

fn roots(pem: &str) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(pem));
    if roots.is_empty() { Err(Error::usage("it holds no certificate in PEM form")) } else { Ok(roots) }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let fingerprint = Fingerprint(Sha256::digest(shown).into());
        let ask = |verifier: &dyn ServerCertVerifier| {
            verifier.verify_server_cert(shown, chain, name, ocsp, now).map(drop).map_err(Error::new)
        };
        let provider = self.provider.clone();
        let verdict = match &self.trust {
            Trust::Any => Ok(()),
            Trust::Fingerprint(pinned) if *pinned == fingerprint => Ok(()),
            Trust::Fingerprint(pinned) => Err(Error::new(format!("it is not the one with the fingerprint {pinned}"))),
            // A self-signed one usually claims to be an authority, and as such would be refused for a server.
            Trust::Authority(pem) if certificates(pem).any(|given| given == *shown) => Ok(()),
            Trust::Authority(pem) => roots(pem).and_then(|roots| {
                let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), provider);
                ask(&*builder.build().map_err(Error::new)?)
            }),
            Trust::System => {
                rustls_platform_verifier::Verifier::new(provider).map_err(Error::new).and_then(|system| ask(&system))
            }
        };
        let refuse = |why| rustls::Error::General(format!("{UNTRUSTED}: {why}; its fingerprint is {fingerprint}"));
        verdict.map(|()| ServerCertVerified::assertion()).map_err(refuse)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, shown, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, shown, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// The SHA-256 of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

parsed_from_text!(Fingerprint, "a SHA-256 fingerprint");

impl FromStr for Fingerprint {
    type Err = String;

    /// Also takes OpenSSL's whole line, `sha256 Fingerprint=AB:...`.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.rsplit('=').next().unwrap_or(text).replace(|c: char| c == ':' || c.is_whitespace(), "");
        let mut bytes = [0; 32];
        let decoded = hex::decode_to_slice(digits, &mut bytes).map(|()| Self(bytes));
        decoded.map_err(|_| format!("`{text}` is not a SHA-256 fingerprint, which is 32 pairs of hexadecimal digits"))
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02X}")).join(":"))
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_read_as_tools_print_it() {
        let shown = ["AB"; 32].join(":");
        for text in [shown.clone(), "ab".repeat(32), format!("sha256 Fingerprint={shown}\n")] {
            assert_eq!(text.parse::<Fingerprint>().unwrap().to_string(), shown);
        }
        for text in [String::new(), ["AB"; 20].join(":"), "zz".repeat(32), "é".repeat(32)] {
            assert!(text.parse::<Fingerprint>().is_err(), "{text}");
        }
    }
}
