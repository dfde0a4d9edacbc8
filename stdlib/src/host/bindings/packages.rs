//! `packages`, `absent_packages` and `apt_repository`.

use hl_engine::{Bytes, Cx, Error, Handle, Library, Result, known};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Applied, Checksum};
use crate::host::packages::{AbsentPackages, AptRepository, Package, PackagesRecord, SigningKey};
use crate::host::{File, Host, Packages};

pub fn declare(library: &mut Library) {
    library.resource::<PackagesRecord>();
    library
        .function("Host.packages(packages, options?)", packages)
        .doc(
            "Installs those that are missing, with apt, dnf or apk, and never upgrades or removes one unasked. Each is \
             `NAME` or `NAME=VERSION`, where the version may end in `*`.",
        )
        .example(r#"localhost(#{ sudo: true }).packages(["haproxy", "postgresql=15*"]);"#);
    library
        .function("Host.absent_packages(packages, options?)", absent_packages)
        .doc("Removes those that are installed, and fails if a package that is not named needs one of them.")
        .example(r#"localhost(#{ sudo: true }).absent_packages(["telnet"]);"#);
    library
        .function("Host.apt_repository(name, options)", apt_repository)
        .doc("A source of packages, with the key that alone may sign it. One that apt cannot use is not installed.")
        .example(
            r#"let host = localhost(#{ sudo: true });
host.apt_repository("docker", #{
    url: "https://download.docker.com/linux/debian",
    suites: [host.facts().os_codename],
    components: ["stable"],
    key_url: "https://download.docker.com/linux/debian/gpg",
});"#,
        );
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PackagesOptions {
    /// Keeps the host's own upgrades away from them.
    hold: bool,
    /// Whether recommended packages come too. Default: as apt or dnf is configured.
    recommends: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AbsentPackagesOptions {
    /// Also removes their configuration and, for some Debian packages, their data.
    purge: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RepositoryOptions {
    /// Where it is.
    url: String,
    /// Such as ["bookworm"], or ["/"] for a flat repository.
    suites: Vec<String>,
    /// Such as ["main"]. A flat repository has none.
    #[serde(default)]
    components: Vec<String>,
    /// Default: the host's.
    #[serde(default)]
    architectures: Vec<String>,
    /// Its OpenPGP key. With neither this nor `key_url`, the keys that the host trusts for everything.
    key: Option<Bytes>,
    /// Where this machine fetches the key from, on every run.
    key_url: Option<String>,
    /// The checksum of what is at `key_url`, which is then fetched once.
    key_sha256: Option<Checksum>,
    /// Leaves it when the stack is destroyed.
    #[serde(default)]
    keep: bool,
}

async fn packages(
    cx: Cx,
    Handle(host): Handle<Host>,
    packages: Vec<Package>,
    options: Option<PackagesOptions>,
) -> Result<Applied> {
    let PackagesOptions { hold, recommends } = options.unwrap_or_default();
    Applied::of(&cx, &host, None, &Packages { host: host.clone(), packages, hold, recommends }).await
}

async fn absent_packages(
    cx: Cx,
    Handle(host): Handle<Host>,
    packages: Vec<Package>,
    options: Option<AbsentPackagesOptions>,
) -> Result<Applied> {
    Applied::of(&cx, &host, None, &AbsentPackages::new(&host, packages, options.unwrap_or_default().purge)?).await
}

async fn apt_repository(
    cx: Cx,
    Handle(host): Handle<Host>,
    name: String,
    options: RepositoryOptions,
) -> Result<Applied> {
    let RepositoryOptions { url, suites, components, architectures, key, key_url, key_sha256, keep } = options;
    let repository = AptRepository { name, url, suites, components, architectures };
    repository.check()?;
    let key = match (key, key_url, key_sha256) {
        (None, None, None) => None,
        (Some(key), None, None) => Some(SigningKey::new(&key.0).map_err(|error| Error::usage(error.context("`key`")))?),
        (None, Some(url), _) if !known(&url) => Some(SigningKey::new(url.as_bytes())?),
        (None, Some(url), sum) => Some(SigningKey::fetch(&cx, &url, sum.as_ref().map(|sum| sum.0.as_str())).await?),
        _ => return Err(Error::usage("give `key`, or else `key_url` with or without `key_sha256`")),
    };
    let mut applied = Applied::new(&host, None, false);
    for file in repository.files(&cx, &host, key)? {
        applied.path = Some(file.path.clone());
        applied.changed |= cx.converge(&File { keep, ..file }).await?.changed;
    }
    Ok(applied)
}
