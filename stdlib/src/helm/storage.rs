//! A release as Helm stores it: a Secret for each revision, holding gzipped JSON.

use std::io::{Read as _, Write as _};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hl_engine::{Context as _, Error, Mark, Result, yaml};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::k8s::json::{Fields as _, set, take};
use crate::k8s::{Api, Mode, mark};

/// The number of the revision that `hl` asked for. Helm copies labels to later revisions, whoever makes those.
pub const REVISION: &str = "hl/revision";
pub const FINGERPRINT: &str = "hl/chart";
pub const ADOPTED: &str = "hl/adopted";
/// The field manager that Helm writes as.
pub const MANAGER: &str = "helm";
const LARGEST: u64 = 256 << 20;

/// Names a release within its cluster.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "release {}/{}", self.namespace, self.name)
    }
}

impl ReleaseId {
    /// The newest revision.
    pub async fn latest(&self, api: &Api) -> Result<Option<Revision>> {
        let query = format!("{}?labelSelector=owner%3Dhelm,name%3D{}", self.secrets(), self.name);
        let history = api.client.list_metadata(&query).await?;
        let Some(newest) = history.iter().max_by_key(|secret| number(secret)) else { return Ok(None) };
        let path = format!("{}/{}", self.secrets(), newest.name());
        let secret = api.client.get(&path).await?.ok_or_else(|| Error::transient("its history has just changed"))?;
        let has_worked = history.iter().any(|secret| matches!(secret.label("status"), Some("deployed" | "superseded")));
        let revision = Revision::decode(secret, path, has_worked);
        revision.map(Some).map_err(|error| error.context(format!("cannot read Helm's Secret {}", newest.name())))
    }

    /// Whether Helm's annotations give `object` to this release.
    pub fn owns(&self, object: &Value) -> bool {
        self.annotations().iter().all(|(name, value)| object.annotation(name) == Some(value))
    }

    pub fn is_stored_in(&self, secret: &Value) -> bool {
        secret.label("owner") == Some("helm") && secret.label("name") == Some(&self.name)
    }

    pub fn annotations(&self) -> [(&str, &str); 2] {
        [("meta.helm.sh/release-name", &self.name), ("meta.helm.sh/release-namespace", &self.namespace)]
    }

    fn secrets(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", self.namespace)
    }
}

fn number(secret: &Value) -> u32 {
    secret.label("version").and_then(|number| number.parse().ok()).unwrap_or_default()
}

#[derive(Clone, Default)]
pub struct Revision {
    pub number: u32,
    pub status: String,
    pub chart: String,
    pub version: String,
    /// Those that were given, without the chart's own.
    pub values: Value,
    /// Helm 4 applies on the server's side, except to a release that Helm 3 installed.
    pub is_server_side: bool,
    /// This revision or an earlier one was deployed.
    pub has_worked: bool,
    pub started: Option<Timestamp>,
    pub(super) manifest: String,
    pub(super) hooks: Vec<String>,
    pub(super) secret: Value,
    pub(super) path: String,
}

impl Revision {
    fn decode(secret: Value, path: String, has_worked: bool) -> Result<Self> {
        let mut release = unpack(&secret)?;
        Ok(Self {
            number: number(&secret),
            status: release.text("/info/status").to_owned(),
            chart: release.text("/chart/metadata/name").to_owned(),
            version: release.text("/chart/metadata/version").to_owned(),
            values: take(&mut release, "", "config").filter(Value::is_object).unwrap_or_else(|| json!({})),
            is_server_side: release["apply_method"] == "ssa",
            has_worked,
            started: release.text("/info/last_deployed").parse().ok(),
            manifest: release.text("/manifest").to_owned(),
            hooks: release.items("/hooks").iter().map(|hook| hook.text("/manifest").to_owned()).collect(),
            secret,
            path,
        })
    }

    /// Helm has begun an operation and not ended it. The status is its only lock, and outlives a kill.
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending") || self.status == "uninstalling"
    }

    /// It was uninstalled with its history kept.
    pub fn is_uninstalled(&self) -> bool {
        self.status == "uninstalled"
    }

    pub fn mark(&self) -> Option<Mark> {
        mark::of(&self.secret)
    }

    pub fn is_marked(&self, mark: &Mark) -> bool {
        mark::is_on(&self.secret, mark)
    }

    pub fn is_made_by(&self, mark: &Mark) -> bool {
        self.is_marked(mark) && self.secret.label(ADOPTED) != Some("true")
    }

    /// Whether `hl` started this very revision.
    pub fn is_from_hl(&self) -> bool {
        self.secret.label(REVISION) == Some(&self.number.to_string())
    }

    pub fn fingerprint(&self) -> Option<&str> {
        self.secret.label(FINGERPRINT).filter(|_| self.is_from_hl())
    }

    /// What it rendered, less hooks and `crds/`.
    pub fn objects(&self) -> Vec<Value> {
        self.documents().flat_map(parse).collect()
    }

    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.manifest.split("\n---\n")
    }

    pub fn hooks(&self) -> Vec<Value> {
        self.hooks.iter().flat_map(|text| parse(text)).collect()
    }

    /// Ends a pending operation as Helm does on Ctrl-C. No object is touched.
    pub async fn mark_failed(&self, api: &Api) -> Result<()> {
        let mut release = unpack(&self.secret)?;
        set(&mut release, &["info", "status"], "failed");
        set(&mut release, &["info", "description"], format!("Interrupted in {}", self.status));
        let data = json!({ "release": pack(&release).context("cannot encode the release")? });
        self.amend(api, json!({ "metadata": { "labels": { "status": "failed" } }, "data": data })).await
    }

    pub async fn relabel(&self, api: &Api, labels: &[(&str, String)]) -> Result<()> {
        let labels: Value = labels.iter().cloned().collect();
        self.amend(api, json!({ "metadata": { "labels": labels } })).await
    }

    async fn amend(&self, api: &Api, mut patch: Value) -> Result<()> {
        // Refused, transiently, if a helm has written it since it was read.
        set(&mut patch, &["metadata", "resourceVersion"], self.secret.text("/metadata/resourceVersion"));
        api.client.patch(&self.path, &patch, MANAGER, Mode::Write).await?.into_text().map(drop)
    }
}

/// Helm takes documents that a strict reader refuses, such as one with a key twice. Those go unchecked.
pub fn parse(document: &str) -> Vec<Value> {
    let flatten = |object: Value| if object["kind"] == "List" { object.items("/items").to_vec() } else { vec![object] };
    let objects = yaml::parse_all(&format!("{document}\n")).unwrap_or_default();
    objects.into_iter().flat_map(flatten).filter(|object| !object.name().is_empty()).collect()
}

/// Base64 twice: once for the Secret, and once by Helm.
fn unpack(secret: &Value) -> Result<Value> {
    let packed = STANDARD.decode(secret.text("/data/release")).and_then(|inner| STANDARD.decode(inner));
    let packed = packed.context("it is not base64")?;
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice()).take(LARGEST).read_to_end(&mut text).context("it is not gzip")?;
    serde_json::from_slice(&text).context("it is not JSON")
}

fn pack(release: &Value) -> std::io::Result<String> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packed.write_all(release.to_string().as_bytes())?;
    Ok(STANDARD.encode(STANDARD.encode(packed.finish()?)))
}
