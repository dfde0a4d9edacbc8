//! What playbooks call.

use std::path::PathBuf;
use std::str::FromStr;

use hl_engine::{Cx, Data, Error, Handle, Library, Object, Result, Span, known, parsed_from_text, yaml};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::chart::{Chart, Source};
use super::command::Transport;
use super::record::ReleaseRecord;
use super::release::{Release, Wanted};
use super::storage::ReleaseId;
use crate::k8s::json::Fields as _;
use crate::k8s::{Cluster, readiness};

pub fn declare(library: &mut Library) {
    library
        .function("helm::release(cluster, name, options)", release)
        .doc(
            "Installs or upgrades a chart, and restores objects of it that were edited or deleted. \
             It makes no new revision unless the chart or the values have changed.",
        )
        .example(
            r#"helm::release(k8s::connect(), "argocd", #{
    repo: "https://argoproj.github.io/argo-helm", chart: "argo-cd", version: "7.7.10", namespace: "argocd",
});"#,
        );
    library
        .object::<Released>("A Helm release.")
        .field("changed", "Whether this call changed it.", |released| released.changed)
        .late_field("revision", "The number of its current revision.", |released| released.revision);
    library.resource::<ReleaseRecord>();
}

#[derive(Clone)]
struct Released {
    changed: bool,
    revision: Option<i64>,
}

impl Object for Released {
    const NAME: &'static str = "Release";
}

/// A release's or a namespace's name.
struct DnsName(String);

impl FromStr for DnsName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = text.starts_with(is_plain) && text.ends_with(is_plain) && text.len() <= 63;
        if is_valid && text.chars().all(|c| is_plain(c) || matches!(c, '-' | '.')) || !known(text) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!("`{text}` is not a valid name: use small letters, digits and `-`, with no `-` at either end"))
    }
}

parsed_from_text!(DnsName, "a name");

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReleaseOptions {
    /// Its name in `repo`, or else an `oci://` reference, an archive's URL, or the path of a folder or an archive.
    chart: String,
    /// The URL of a chart repository, or `oci://host/path`.
    repo: Option<String>,
    /// The chart's version, or a range. Default: the one installed, else the latest.
    version: Option<String>,
    /// It is created if need be. Default: that of the kubeconfig's context, else `default`.
    namespace: Option<DnsName>,
    /// A map, or YAML text of one.
    values: Option<Data>,
    /// Whether to wait for its workloads to be ready. Default true.
    wait: Option<bool>,
    /// How long any one wait may take. Default 10m.
    timeout: Option<Span>,
    /// Manage a release of this name that this stack did not install. It is never uninstalled.
    #[serde(default)]
    adopt: bool,
    /// Leave it in place when the stack is destroyed or pruned.
    #[serde(default)]
    keep: bool,
    /// The user's name at the repository or registry.
    username: Option<String>,
    /// That user's password or token.
    password: Option<String>,
    /// A file with the certificate of the authority that vouches for the repository or registry.
    ca: Option<PathBuf>,
    /// Do not verify the certificate of the repository or registry.
    #[serde(default)]
    insecure: bool,
    /// The registry has no TLS.
    #[serde(default)]
    plain_http: bool,
}

impl ReleaseOptions {
    fn transport(&self, cx: &Cx, source: &Source) -> Result<Transport> {
        let login = match (&self.username, &self.password, source) {
            (None, None, _) => None,
            (_, _, Source::Url(url)) if !url.starts_with("oci://") => {
                return Err(Error::usage("a login needs a `repo`, or an `oci://` chart"));
            }
            (Some(user), Some(password), _) => {
                cx.mask(password);
                Some((user.clone(), password.clone()))
            }
            _ => return Err(Error::usage("`username` and `password` go together")),
        };
        if self.insecure {
            cx.warn(format!("the server of the chart {} is not verified, as `insecure: true` asks", self.chart));
        }
        let ca = self.ca.as_ref().map(|path| cx.path(path));
        Ok(Transport { login, ca, insecure: self.insecure, plain_http: self.plain_http })
    }
}

fn values(given: Option<Data>) -> Result<Value> {
    let values = match given.unwrap_or_default().0 {
        Value::String(text) => yaml::parse(&text).map_err(|error| error.context("wrong `values`"))?,
        other => other,
    };
    match values {
        Value::Null => Ok(json!({})),
        Value::Object(_) => Ok(values),
        _ => Err(Error::usage("`values` must be a map, or YAML text of one")
            .hint("to use a file, pass its text, as from `template(path, #{})`")),
    }
}

async fn release(
    cx: Cx,
    cluster: Handle<Cluster>,
    DnsName(name): DnsName,
    options: ReleaseOptions,
) -> Result<Released> {
    const LONGEST_NAME: usize = 53;
    if name.len() > LONGEST_NAME {
        return Err(Error::usage(format!("`{name}` is longer than the {LONGEST_NAME} characters that Helm allows")));
    }
    let source = Source::new(options.chart.clone(), options.repo.clone(), |path| cx.path(path))?;
    let transport = options.transport(&cx, &source)?;
    let (chart, values) = (Chart::new(source, options.version)?, values(options.values)?);
    let wanted = Wanted { chart, values, mark: cx.mark()?, adopt: options.adopt };
    let (wait, timeout) = (options.wait.unwrap_or(true), options.timeout.unwrap_or(Span::seconds(600)).0);

    let connection = &cluster.connect(&cx).await?;
    let namespace = options.namespace.map_or_else(|| connection.default_namespace().to_owned(), |name| name.0);
    connection.ensure_namespace(&cx, &namespace, timeout).await?;
    let id = ReleaseId { namespace, name };
    let release = Release { connection, id, wanted, transport, wait, timeout, keep: options.keep };
    let converged = connection.converge(&cx, &release).await?;

    // Only a plan is left with a state that still needs an upgrade, and it cannot know the revision.
    let state = converged.state.filter(|state| !release.wanted.needs_upgrade(state.latest.as_ref()));
    let (latest, mut live) = state.map(|state| (state.latest, state.drift.live)).unwrap_or_default();
    // Helm's own wait lets some pods be missing, and a restored workload has had no wait at all.
    live.retain(|(_, object)| wait && readiness::is_workload(object) && object.kind().0 == "apps");
    connection.await_all(&cx, &live, timeout).await?;
    Ok(Released { changed: converged.changed, revision: latest.map(|latest| latest.number.into()) })
}
