//! `packages` and `service`.

use hl_engine::{Cx, Error, Handle, Library, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Applied, Watched};
use crate::host::packages::{Package, PackagesRecord};
use crate::host::service::ServiceRecord;
use crate::host::{Host, Packages, Service};

pub fn declare(library: &mut Library) {
    library.resource::<PackagesRecord>();
    library.resource::<ServiceRecord>();
    library
        .function("Host.packages(packages, options?)", packages)
        .doc(
            "Installs those that are missing, with apt, and never upgrades or removes one unasked. Each is `NAME` or \
             `NAME=VERSION`, where the version may end in `*`.",
        )
        .example(r#"localhost(#{ sudo: true }).packages(["haproxy", "postgresql=15*"]);"#);
    library
        .function("Host.service(name, options?)", service)
        .doc(
            "A systemd unit, enabled and running. It restarts when a file that it watches is not as it was at the last \
             start, even if the run that wrote the file was killed.",
        )
        .example(r#"localhost(#{ sudo: true }).service("haproxy", #{ watch: ["/etc/haproxy/haproxy.cfg"] });"#);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PackagesOptions {
    /// Keeps the host's own upgrades away from them.
    hold: bool,
    /// Whether recommended packages come too. Default: as apt is configured.
    recommends: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ServiceOptions {
    /// Paths on this host, or results of other resources. A result without a path counts only in the run that changed it.
    watch: Option<Watched>,
    /// Reloads rather than restarts, if the unit can.
    reload: bool,
    /// Default true.
    running: Option<bool>,
    /// Whether it starts at boot. Default: the same as `running`.
    enabled: Option<bool>,
    /// Leaves it running when the stack is destroyed.
    keep: bool,
}

async fn packages(
    cx: Cx,
    Handle(host): Handle<Host>,
    packages: Vec<Package>,
    options: Option<PackagesOptions>,
) -> Result<Applied> {
    let PackagesOptions { hold, recommends } = options.unwrap_or_default();
    let changed = cx.converge(&Packages { host: host.clone(), packages, hold, recommends }).await?.changed;
    Ok(Applied::new(&host, None, changed))
}

async fn service(cx: Cx, Handle(host): Handle<Host>, name: String, options: Option<ServiceOptions>) -> Result<Applied> {
    // To systemctl, a pattern means every unit that matches.
    if name.is_empty() || name.contains(['*', '?', '[', '/', ' ']) {
        return Err(Error::usage(format!("`{name}` is not the name of a unit")));
    }
    let ServiceOptions { watch, reload, running, enabled, keep } = options.unwrap_or_default();
    let watch = watch.map(|watch| watch.on(&cx, &host)).transpose()?.unwrap_or_default();
    let running = running.unwrap_or(true);
    let service = Service { host, name, running, enabled: enabled.unwrap_or(running), watch, reload, keep };
    Ok(Applied::new(&service.host, None, cx.converge(&service).await?.changed))
}
