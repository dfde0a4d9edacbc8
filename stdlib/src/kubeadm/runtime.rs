//! A node's container runtime.

use std::time::Duration;

use hl_engine::{Cx, Error, Result};
use serde_json::json;

use super::prepare::Preparation;
use super::spec::Runtime;
use crate::host::{Job, Service, Watch};

const CRI_DOCKERD_VERSION: &str = "0.4.3";
/// URL. The archive's one file is unpacked beside its place and then moved, so a cut download installs nothing.
const FETCH_CRI_DOCKERD: &str = r#"trap 'rm -f /usr/bin/.cri-dockerd' EXIT
curl --fail --silent --show-error --location --retry 3 "$1" | tar -xzO cri-dockerd/cri-dockerd >/usr/bin/.cri-dockerd &&
  chmod 755 /usr/bin/.cri-dockerd && mv /usr/bin/.cri-dockerd /usr/bin/cri-dockerd"#;

pub fn packages(runtime: Runtime) -> &'static [&'static str] {
    match runtime {
        Runtime::Containerd => &["containerd.io"],
        Runtime::Docker => &["containerd.io", "docker-ce", "docker-ce-cli"],
    }
}

pub async fn set_up(node: &Preparation<'_>) -> Result<()> {
    let installed = Installed::ask(node).await?;
    match node.spec.runtime {
        Runtime::Containerd => containerd(node, &installed).await,
        Runtime::Docker => docker(node, &installed).await,
    }
}

/// What the configuration has to agree with.
#[derive(Debug, PartialEq, Eq)]
struct Installed {
    containerd_major: u32,
    pause_image: String,
}

impl Installed {
    async fn ask(node: &Preparation<'_>) -> Result<Self> {
        let Preparation { cx, spec, host, .. } = node;
        let script = r#"containerd --version && kubeadm config images list --kubernetes-version "v$1" ${2:+--image-repository "$2"}"#;
        let job = Job::script(script, [spec.version.to_string(), spec.mirrors.images.clone().unwrap_or_default()]);
        let ask = async |cx: &Cx| host.reach.probe(cx, &job).await;
        match cx.query(&host.key, host.label("the runtime's version"), ask).await? {
            // In a plan, the packages may be still to come.
            Some(output) if output.code != 127 => {
                let unreadable =
                    || output.explain(Error::new("cannot tell containerd's version and kubeadm's pause image"));
                Self::parse(&output.text()).ok_or_else(|| unreadable().on(&host.name))
            }
            _ => Ok(Self { containerd_major: 2, pause_image: cx.unknown() }),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let version = text.split_whitespace().nth(2)?.trim_start_matches('v');
        let pause_image = text.lines().find(|line| line.contains("/pause:"))?.to_owned();
        Some(Self { containerd_major: version.split('.').next()?.parse().ok()?, pause_image })
    }
}

async fn containerd(node: &Preparation<'_>, installed: &Installed) -> Result<()> {
    if let Some(mirror) = &node.spec.mirrors.registry {
        node.file("/etc/containerd/certs.d/_default/hosts.toml", "registry-mirror.toml", json!({ "mirror": mirror }))
            .await?;
    }
    let variables = json!({ "major": installed.containerd_major, "pause_image": installed.pause_image });
    let config = node.file("/etc/containerd/config.toml", "containerd.toml", variables).await?;
    node.cx.converge(&Service::new(node.host, "containerd", config)).await.map(drop)
}

async fn docker(node: &Preparation<'_>, installed: &Installed) -> Result<()> {
    let Preparation { cx, spec, host, .. } = node;
    let config =
        node.file("/etc/docker/daemon.json", "docker.json", json!({ "mirror": spec.mirrors.registry })).await?;
    cx.converge(&Service::new(host, "docker", config)).await?;

    let archive = format!("cri-dockerd-{CRI_DOCKERD_VERSION}.{}.tgz", node.fact(|facts| &facts.architecture));
    let url =
        format!("{}/Mirantis/cri-dockerd/releases/download/v{CRI_DOCKERD_VERSION}/{archive}", spec.mirrors.github());
    let fetch =
        Job::script(FETCH_CRI_DOCKERD, [&url]).shown_as(format!("curl {url}")).timeout(Duration::from_secs(900));
    let has_it = format!("/usr/bin/cri-dockerd --version 2>&1 | grep -qF {CRI_DOCKERD_VERSION}");
    let changed = node.command("cri-dockerd", &has_it, fetch).await?;

    let socket = node.file("/etc/systemd/system/cri-docker.socket", "cri-docker.socket", json!({})).await?;
    cx.converge(&Service::new(host, "cri-docker.socket", socket)).await?;
    let variables = json!({ "pause_image": installed.pause_image });
    let unit = node.file("/etc/systemd/system/cri-docker.service", "cri-docker.service", variables).await?;
    let watch = [unit, Watch { changed, ..Watch::default() }].into_iter().collect();
    cx.converge(&Service::new(host, "cri-docker", watch)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_spellings_of_containerds_version() {
        for (line, containerd_major) in
            [("containerd containerd.io 1.7.27 0504", 1), ("containerd containerd.io v2.2.0 1c44", 2)]
        {
            let installed = Installed::parse(&format!("{line}\nr.test/etcd:3\nr.test/pause:3.10\n"));
            assert_eq!(installed, Some(Installed { containerd_major, pause_image: "r.test/pause:3.10".to_owned() }));
        }
    }
}
