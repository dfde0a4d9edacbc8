//! Which chart a release is to have, and whether the installed one is that.

use std::path::{Path, PathBuf};

use hl_engine::{Change, Context as _, Error, Result};
use sha2::{Digest as _, Sha256};

use super::storage::Revision;

/// The fingerprint of a chart that its name and version describe in full.
const BY_NAME: &str = "by-name";

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    Repository {
        url: String,
        name: String,
    },
    /// An `oci://` reference, or the URL of an archive.
    Url(String),
    /// A folder or an archive.
    Local(PathBuf),
}

impl Source {
    pub fn new(chart: String, repo: Option<String>, resolve: impl FnOnce(&str) -> PathBuf) -> Result<Self> {
        let has_login = |url: &String| authority(url).is_some_and(|authority| authority.contains('@'));
        if repo.iter().chain([&chart]).any(has_login) {
            return Err(Error::usage("a password in a chart's URL would show in the list of processes")
                .hint("give it as `username` and `password`"));
        }
        if chart.is_empty() || chart.starts_with('-') {
            return Err(Error::usage(format!("`{chart}` cannot name a chart")));
        }
        match repo.filter(|repo| !repo.is_empty()) {
            None if chart.contains("://") => Ok(Self::Url(chart)),
            None => Ok(Self::Local(resolve(&chart))),
            Some(_) if chart.contains("://") => Err(Error::usage("`chart` is a URL, so there can be no `repo`")),
            Some(repo) if repo.starts_with("oci://") => {
                Ok(Self::Url(format!("{}/{chart}", repo.trim_end_matches('/'))))
            }
            Some(url) if url.contains("://") || !hl_engine::known(&url) => Ok(Self::Repository { url, name: chart }),
            Some(repo) => Err(Error::usage(format!("`repo` must be a URL, not `{repo}`"))),
        }
    }

    /// The chart's own name, where the reference gives that and nothing more.
    fn name(&self) -> Option<&str> {
        match self {
            Self::Repository { name, .. } => Some(name),
            Self::Url(url) => url.strip_prefix("oci://")?.rsplit('/').next().filter(|name| !name.contains([':', '@'])),
            Self::Local(_) => None,
        }
    }
}

/// The host and port of a URL, with any login.
pub fn authority(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split('/').next()
}

pub struct Chart {
    pub source: Source,
    /// One version, or a range.
    pub version: Option<String>,
    /// Stands for what the installed chart's name and version cannot tell: local files, a URL or a range.
    pub fingerprint: String,
}

impl Chart {
    pub fn new(source: Source, version: Option<String>) -> Result<Self> {
        let version = version.filter(|version| !version.is_empty());
        let mut digest = Sha256::new();
        match (&source, &version) {
            (Source::Local(_), Some(_)) => {
                return Err(Error::usage("a local chart has the version in its Chart.yaml, and takes no `version`")
                    .hint("for a chart from a repository, give its URL as `repo`"));
            }
            (Source::Local(path), None) if !path.exists() => {
                return Err(Error::usage(format!("there is no chart at {}", path.display()))
                    .hint("for a chart from a repository, give its URL as `repo`"));
            }
            (Source::Local(path), None) => {
                digest_files(path, path, &mut digest).context(format!("cannot read the chart {}", path.display()))?;
            }
            (Source::Url(url), _) if source.name().is_none() => digest.update(url),
            (_, Some(range)) if !is_exact(range) => digest.update(range),
            _ => return Ok(Self { source, version, fingerprint: BY_NAME.to_owned() }),
        }
        Ok(Self { source, version, fingerprint: hex::encode(&digest.finalize()[..16]) })
    }

    /// Where it comes from does not count, so a move to a mirror upgrades nothing.
    pub fn changes(&self, installed: &Revision) -> Vec<Change> {
        let differs = |wanted: &&String| is_exact(wanted) && !same_version(wanted, &installed.version);
        let content = (installed.fingerprint().unwrap_or(BY_NAME) != self.fingerprint).then(|| match &self.version {
            Some(range) if !is_exact(range) => Change::new("version", &installed.version, range),
            _ => Change::named("chart"),
        });
        let version = self.version.as_ref().filter(differs).map(|it| Change::new("version", &installed.version, it));
        let name = Change::between("chart", installed.chart.as_str(), self.source.name());
        name.into_iter().chain(version.or(content)).collect()
    }

    /// The version to fetch. One that is installed, and that the playbook does not rule out, stays.
    pub fn version_after<'a>(&'a self, installed: Option<&'a Revision>) -> Option<&'a str> {
        let stays = installed.filter(|installed| self.source.name().is_some() && self.changes(installed).is_empty());
        let exact = self.version.as_deref().filter(|version| is_exact(version));
        exact.or(stays.map(|installed| installed.version.as_str())).or(self.version.as_deref())
    }
}

fn is_exact(version: &str) -> bool {
    let core = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    !version.contains(' ') && core.split('.').map(|part| part.parse::<u64>().is_ok()).eq([true; 3])
}

fn same_version(wanted: &str, installed: &str) -> bool {
    let (wanted, installed) = (wanted.trim_start_matches('v'), installed.trim_start_matches('v'));
    installed == wanted || installed.split_once('+').is_some_and(|(without_build, _)| without_build == wanted)
}

/// Links are followed, as Helm follows them. The system's limit on them ends a loop.
fn digest_files(root: &Path, path: &Path, digest: &mut Sha256) -> std::io::Result<()> {
    if !path.metadata()?.is_dir() {
        digest.update(Sha256::digest(path.strip_prefix(root).unwrap_or(path).as_os_str().as_encoded_bytes()));
        digest.update(Sha256::digest(std::fs::read(path)?));
        return Ok(());
    }
    let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().filter(|entry| !entry.ends_with(".git")).try_for_each(|entry| digest_files(root, entry, digest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(chart: &str, repo: &str) -> Result<Source> {
        Source::new(chart.to_owned(), Some(repo.to_owned()), |path| path.into())
    }

    #[test]
    fn a_reference_is_read_by_its_form() {
        let oci = Source::Url("oci://example.test/charts/web".to_owned());
        assert_eq!(source("oci://example.test/charts/web", "").unwrap(), oci);
        assert_eq!(source("web", "oci://example.test/charts/").unwrap(), oci);
        assert_eq!(source("charts/web", "").unwrap(), Source::Local("charts/web".into()));
        for (chart, repo) in [("web", "stable"), ("web", "https://me:pw@example.test"), ("--help", "https://a.test")] {
            assert!(source(chart, repo).is_err(), "{chart} {repo}");
        }
    }

    #[test]
    fn an_installed_version_stays_unless_the_playbook_rules_it_out() {
        let installed = Revision { chart: "web".to_owned(), version: "v1.2.3+b7".to_owned(), ..Revision::default() };
        for (name, version, changes, fetched) in [
            ("web", "", vec![], Some("v1.2.3+b7")),
            ("web", "1.2.3", vec![], Some("1.2.3")),
            ("web", "1.3.0", vec![Change::new("version", "v1.2.3+b7", "1.3.0")], Some("1.3.0")),
            ("web", "^2", vec![Change::new("version", "v1.2.3+b7", "^2")], Some("^2")),
            ("shop", "", vec![Change::new("chart", "web", "shop")], None),
        ] {
            let chart = Chart::new(source(name, "https://example.test").unwrap(), Some(version.to_owned())).unwrap();
            assert_eq!(chart.changes(&installed), changes, "{name} {version}");
            assert_eq!(chart.version_after(Some(&installed)), fetched, "{name} {version}");
        }
    }
}
