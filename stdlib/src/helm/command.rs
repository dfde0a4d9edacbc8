//! Runs `helm` for one release.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hl_engine::{Context as _, Cx, Error, ErrorKind, Result};
use serde_json::{Value, json};
use tokio::process::Command;

use super::binary::Binary;
use super::chart::{Source, authority};
use super::lock::Lock;
use super::storage::ReleaseId;
use crate::k8s::Site;
use crate::program::{self, Ended};

const TO_FETCH: Duration = Duration::from_secs(300);
const FETCH_PATIENCE: Duration = Duration::from_secs(10);

/// How to reach a repository or a registry.
#[derive(Default)]
pub struct Transport {
    /// A user's name and password.
    pub login: Option<(String, String)>,
    pub ca: Option<PathBuf>,
    pub insecure: bool,
    pub plain_http: bool,
}

pub struct Helm<'a> {
    pub binary: Binary,
    pub lock: &'a Lock,
    pub site: &'a Site,
    pub release: &'a ReleaseId,
}

impl Helm<'_> {
    /// Gives the chart as an archive, so that what is inspected is what is installed.
    pub async fn fetch(&self, cx: &Cx, source: &Source, version: Option<&str>, via: &Transport) -> Result<PathBuf> {
        let dir = self.lock.work().join("chart");
        std::fs::create_dir_all(&dir).context(format!("cannot make {}", dir.display()))?;
        cx.progress("fetching the chart");
        match source {
            Source::Local(path) if path.is_file() => return Ok(path.clone()),
            Source::Local(path) => {
                let mut command = self.command(["package", "--destination"]);
                command.arg(&dir).arg(path);
                succeed(program::run(cx, command, &[], TO_FETCH).await?, "cannot package the chart")?;
            }
            Source::Repository { url, name } => {
                let pull = async || self.pull(cx, Some(url), name, version, via, &dir).await;
                cx.retry(FETCH_PATIENCE, pull).await?;
            }
            Source::Url(url) => {
                cx.retry(FETCH_PATIENCE, async || self.pull(cx, None, url, version, via, &dir).await).await?
            }
        }
        let archive = dir.read_dir().ok().and_then(|mut entries| entries.next()?.ok());
        archive.map(|entry| entry.path()).ok_or_else(|| Error::new("helm says that it has the chart, but gave none"))
    }

    async fn pull(
        &self,
        cx: &Cx,
        repo: Option<&str>,
        chart: &str,
        version: Option<&str>,
        via: &Transport,
        dir: &Path,
    ) -> Result<()> {
        let doing = format!("cannot fetch the chart {chart}");
        let mut command = self.command(["pull", "--destination"]);
        command.arg(dir).args(version.map(|version| format!("--version={version}")));
        command.args(via.plain_http.then_some("--plain-http"));
        via.secure(&mut command);
        match (repo, &via.login) {
            // Only `repo add` takes a password on stdin.
            (Some(url), Some((user, password))) => {
                let mut add = self.command(["repo", "add", "source", url, "--force-update", "--password-stdin"]);
                via.secure(add.arg(format!("--username={user}")));
                succeed(program::run(cx, add, password.as_bytes(), TO_FETCH).await?, &doing)?;
                command.arg(format!("source/{chart}"))
            }
            (Some(url), None) => command.args(["--repo", url, chart]),
            (None, Some((user, password))) => {
                let (host, file) = (authority(chart).unwrap_or_default(), self.lock.work().join("registry.json"));
                let logins = json!({ "auths": { host: { "auth": STANDARD.encode(format!("{user}:{password}")) } } });
                std::fs::write(&file, logins.to_string()).context(format!("cannot write {}", file.display()))?;
                command.env("HELM_REGISTRY_CONFIG", file).arg(chart)
            }
            (None, None) => command.arg(chart),
        };
        succeed(program::run(cx, command, &[], TO_FETCH).await?, &doing)
    }

    /// Runs `helm VERB RELEASE ARGUMENTS` against the cluster, with `timeout` for each of Helm's own waits.
    pub async fn change(
        &self,
        cx: &Cx,
        verb: &str,
        arguments: &[impl AsRef<OsStr>],
        values: Option<&Value>,
        timeout: Duration,
    ) -> Result<()> {
        let mut command = self.command([verb, &self.release.name, "--namespace", &self.release.namespace]);
        command.args(arguments).arg(format!("--timeout={}s", timeout.as_secs().max(1)));
        command.args(values.map(|_| "--values=-"));
        command.env("KUBECONFIG", self.site.access.for_program(cx, &self.lock.work())?);
        command.args(self.site.access.context.as_ref().map(|context| format!("--kube-context={context}")));

        let stdin = values.map(as_yaml).unwrap_or_default();
        // Hooks before, the objects, and hooks after each get the whole of the timeout.
        let deadline = timeout * 3 + Duration::from_secs(120);
        let started = |pid| self.lock.lend_to(pid);
        let ended = program::run_into(cx, command, stdin.as_bytes(), self.lock.stdout()?, started, deadline).await?;
        succeed(ended, &format!("cannot {verb} the {}", self.release))
    }

    /// Helm 4's own way of waiting covers more kinds, so a release would be ready under one Helm and not the other.
    pub fn wait_flag(&self) -> &'static str {
        if self.binary.major >= 4 { "--wait=legacy" } else { "--wait" }
    }

    fn command<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Command {
        let (mut command, work) = (Command::new(&self.binary.path), self.lock.work());
        // These would send helm to another cluster than the one observed, or have it print values.
        let misleads = |name: &str| name.starts_with("HELM_KUBE") || name == "HELM_DEBUG";
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(misleads)) {
            command.env_remove(name);
        }
        command.env("HELM_DRIVER", "secret");
        // The user's own repositories may be stale or unreachable, and are none of this release's business.
        command.env("HELM_REPOSITORY_CONFIG", work.join("repositories.yaml"));
        command.env("HELM_REPOSITORY_CACHE", work.join("cache")).env("HELM_CACHE_HOME", work.join("cache"));
        command.args(words);
        command
    }
}

impl Transport {
    fn secure(&self, command: &mut Command) {
        if let Some(ca) = &self.ca {
            command.arg("--ca-file").arg(ca);
        }
        command.args(self.insecure.then_some("--insecure-skip-tls-verify"));
    }
}

/// JSON, less the characters that YAML refuses or reads as line breaks.
fn as_yaml(values: &Value) -> String {
    let is_unsafe =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let escape = |c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { String::from(c) };
    values.to_string().chars().map(escape).collect()
}

const PASSING: [&str; 12] = [
    "connection refused",
    "connection reset",
    "connection lost",
    "i/o timeout",
    "TLS handshake timeout",
    ": EOF",
    "unexpected EOF",
    "etcdserver: ",
    "failed calling webhook",
    "Too Many Requests",
    "Service Unavailable",
    "Bad Gateway",
];

const ADVICE: [(&str, &str); 9] = [
    (
        "invalid ownership metadata",
        "an object of the chart exists already: delete it, or have the chart use another name",
    ),
    ("HTTP response to HTTPS client", "for a registry without TLS, give `plain_http: true`"),
    ("x509: ", "give the certificate of the server's authority as `ca`"),
    ("401 Unauthorized", "check `username` and `password`"),
    ("basic credential not found", "give `username` and `password`"),
    ("missing in charts/", "run `helm dependency build` in the chart's folder"),
    ("deadline exceeded", "if it only needs longer, raise `timeout`"),
    ("timed out waiting", "if it only needs longer, raise `timeout`"),
    ("repository", "check `repo`, `chart` and `version`"),
];

fn succeed(ended: Ended, doing: &str) -> Result<()> {
    if ended.succeeded() {
        return Ok(());
    }
    // Warnings come before it, and may be about anything.
    let verdict = ended.stderr.find("Error: ").map_or(ended.stderr.as_str(), |start| &ended.stderr[start..]);
    let mut error = ended.error(doing);
    if let Some((_, advice)) = ADVICE.iter().find(|(sign, _)| verdict.contains(sign)) {
        error = error.hint(advice);
    }
    Err(if PASSING.iter().any(|sign| verdict.contains(sign)) { error.with_kind(ErrorKind::Transient) } else { error })
}
