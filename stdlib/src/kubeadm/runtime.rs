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
    match node.spec.runtime {
        Runtime::Containerd => containerd(node).await,
        Runtime::Docker => docker(node).await,
    }
}

/// Asks an installed program. Gives `None` in a plan in which it is still to be installed.
async fn ask<T>(node: &Preparation<'_>, what: &str, words: &[&str], parse: fn(&str) -> Option<T>) -> Result<Option<T>> {
    let Preparation { cx, host, .. } = node;
    let job = Job::words(words);
    let ask = async |cx: &Cx| match host.reach.probe(cx, &job).await? {
        output if output.code == 127 => Ok(None),
        output => {
            parse(&output.text()).map(Some).ok_or_else(|| output.explain(Error::new(format!("cannot tell {what}"))))
        }
    };
    cx.query(&host.key, host.label(what), ask).await.map(Option::flatten)
}

/// The same on every node, and kubeadm is slow to start, so the first answer serves all.
async fn pause_image(node: &Preparation<'_>) -> Result<String> {
    let mut shared = node.pause_image.lock().await;
    if shared.is_none() {
        let version = format!("v{}", node.spec.version);
        let mut words = vec!["kubeadm", "config", "images", "list", "--kubernetes-version", &version];
        words.extend(node.spec.mirrors.images.iter().flat_map(|images| ["--image-repository", images]));
        let parse = |text: &str| text.lines().find(|line| line.contains("/pause:")).map(str::to_owned);
        *shared = ask(node, "kubeadm's pause image", &words, parse).await?;
    }
    Ok(shared.clone().unwrap_or_else(|| node.cx.unknown()))
}

fn containerd_major(text: &str) -> Option<u32> {
    text.split_whitespace().nth(2)?.trim_start_matches('v').split('.').next()?.parse().ok()
}

async fn containerd(node: &Preparation<'_>) -> Result<()> {
    if let Some(mirror) = &node.spec.mirrors.registry {
        node.file("/etc/containerd/certs.d/_default/hosts.toml", "registry-mirror.toml", json!({ "mirror": mirror }))
            .await?;
    }
    let major = ask(node, "containerd's version", &["containerd", "--version"], containerd_major).await?;
    let variables = json!({ "major": major.unwrap_or(2), "pause_image": pause_image(node).await? });
    let config = node.file("/etc/containerd/config.toml", "containerd.toml", variables).await?;
    node.cx.converge(&Service::new(node.host, "containerd", config)).await.map(drop)
}

async fn docker(node: &Preparation<'_>) -> Result<()> {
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
    let variables = json!({ "pause_image": pause_image(node).await? });
    let unit = node.file("/etc/systemd/system/cri-docker.service", "cri-docker.service", variables).await?;
    let watch = [unit, Watch { changed, ..Watch::default() }].into_iter().collect();
    cx.converge(&Service::new(host, "cri-docker", watch)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_spellings_of_containerds_version() {
        assert_eq!(containerd_major("containerd containerd.io 1.7.27 0504"), Some(1));
        assert_eq!(containerd_major("containerd containerd.io v2.2.0 1c44"), Some(2));
    }
}
