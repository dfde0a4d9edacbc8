//! What a host says about itself.

use std::time::Duration;

use hl_engine::{Cx, Result};

use super::job::Fields;
use super::{Host, Job};

const PATIENCE: Duration = Duration::from_secs(30);
/// Defines `hl_package_manager`.
pub const PACKAGE_MANAGER: &str = include_str!("scripts/package-manager.sh");

/// Text that the host does not tell is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub hostname: String,
    pub os: String,
    pub os_family: String,
    pub os_version: String,
    pub os_codename: String,
    pub kernel: String,
    pub machine: String,
    pub arch: String,
    pub package_manager: String,
    pub init: String,
    pub cpus: i64,
    pub memory_mb: i64,
    pub addresses: Vec<String>,
    pub needs_reboot: bool,
}

impl Facts {
    /// `None` in a plan that cannot reach the host.
    pub async fn of(cx: &Cx, host: &Host) -> Result<Option<Self>> {
        let job = Job::shell([PACKAGE_MANAGER, include_str!("scripts/facts.sh")].concat()).shown_as("");
        let read = async |cx: &Cx| {
            let output = cx.retry(PATIENCE, async || host.reach.probe(cx, &job).await).await?;
            Ok(Self::parse(&output.or_fail("cannot gather the facts")?.text()))
        };
        cx.query(&host.key, host.label("facts"), read).await
    }

    /// With a token for each text.
    pub fn unknown(cx: &Cx) -> Self {
        Self {
            hostname: cx.unknown(),
            os: cx.unknown(),
            os_family: cx.unknown(),
            os_version: cx.unknown(),
            os_codename: cx.unknown(),
            kernel: cx.unknown(),
            machine: cx.unknown(),
            arch: cx.unknown(),
            package_manager: cx.unknown(),
            init: cx.unknown(),
            ..Self::default()
        }
    }

    fn parse(text: &str) -> Self {
        let fields = Fields::of(text);
        let text = |name| fields.get(name).to_owned();
        let number = |name| fields.get(name).trim().parse::<i64>().unwrap_or_default();
        let family = |id| match id {
            "debian" | "ubuntu" => Some("debian"),
            "rhel" | "fedora" | "centos" => Some("redhat"),
            "alpine" | "arch" | "suse" => Some(id),
            _ => None,
        };
        let os = fields.get("os");
        Self {
            hostname: text("hostname"),
            os: os.to_owned(),
            os_family: [os].into_iter().chain(fields.get("like").split(' ')).find_map(family).unwrap_or(os).to_owned(),
            os_version: text("version"),
            os_codename: text("codename"),
            kernel: text("kernel"),
            machine: text("machine"),
            arch: match fields.get("machine") {
                "x86_64" => "amd64",
                "aarch64" => "arm64",
                "armv6l" | "armv7l" => "arm",
                "i386" | "i686" => "386",
                other => other,
            }
            .to_owned(),
            package_manager: text("packages"),
            init: text("init"),
            cpus: number("cpus"),
            memory_mb: number("memory") >> 10,
            addresses: fields.get("addresses").split_whitespace().map(str::to_owned).collect(),
            needs_reboot: fields.get("reboot") == "yes",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_system_has_its_parents_family() {
        for (os, like, family) in [
            ("ubuntu", "debian", "debian"),
            ("rocky", "rhel centos fedora", "redhat"),
            ("opensuse-leap", "suse opensuse", "suse"),
            ("alpine", "", "alpine"),
            ("nixos", "", "nixos"),
        ] {
            assert_eq!(Facts::parse(&format!("os={os}\nlike={like}\n")).os_family, family);
        }
    }
}
