//! A Harvester's place in a Rancher.

use std::net::IpAddr;

use hl_engine::{Cx, Error, Handle, Library, Result, Span, known};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::harvester::Harvester;
use crate::harvester::dns::{DnsEntry, DnsRecord};
use crate::harvester::naming::{HostName, Plain};
use crate::harvester::register::Register;
use crate::harvester::registration::RegistrationRecord;
use crate::harvester::upstream::UpstreamRecord;
use crate::rancher::standing::Patience;
use crate::rancher::{Applied, ManagedCluster, Rancher};

pub fn declare(library: &mut Library) {
    library
        .function("Harvester.check_registration(rancher, name, options?)", check_registration)
        .doc(
            "Changes nothing, and fails if `register` would be refused or could not finish. It gives the host name by \
             which Harvester will look for Rancher.",
        )
        .example(
            r#"harvester::connect(#{}).check_registration(rancher::connect("rancher.lan", #{ token: "t" }), "oslo");"#,
        );
    library
        .function("Harvester.dns_entry(host, address)", dns_entry)
        .doc("An entry in Harvester's Corefile, for its pods. Removal restores the file byte for byte.")
        .example(r#"harvester::connect(#{}).dns_entry("rancher.lan", "192.168.1.20");"#);
    library
        .function("Harvester.register(rancher, name, options?)", register)
        .doc("Imports it into Rancher, and waits until it is active. It needs Harvester's own kubeconfig.")
        .example(r#"harvester::connect(#{}).register(rancher::connect("rancher.lan", #{ token: "t" }), "oslo");"#);
    library.resource::<DnsRecord>();
    library.resource::<RegistrationRecord>();
    library.resource::<UpstreamRecord>();
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    /// Registers it even if it is registered elsewhere, where it is then lost.
    take_over: bool,
    /// How long each of Harvester's fetch and Rancher's wait for the agent may take. Default 15m.
    timeout: Option<Span>,
    /// How long it then has to stay active. Default 15s.
    steady: Option<Span>,
}

async fn check_registration(
    cx: Cx,
    harvester: Handle<Harvester>,
    rancher: Handle<Rancher>,
    name: Plain,
    options: Option<Options>,
) -> Result<String> {
    let (connection, take_over) = (&harvester.cluster.connect(&cx).await?, options.unwrap_or_default().take_over);
    Ok(Register { rancher: &rancher, connection, name: &name.0, take_over }.check(&cx).await?.host)
}

async fn register(
    cx: Cx,
    harvester: Handle<Harvester>,
    rancher: Handle<Rancher>,
    name: Plain,
    options: Option<Options>,
) -> Result<ManagedCluster> {
    if harvester.through.is_some() {
        return Err(Error::usage("`register` needs Harvester's own kubeconfig").hint("use `harvester::connect`"));
    }
    let Options { take_over, timeout, steady } = options.unwrap_or_default();
    let connection = &harvester.cluster.connect(&cx).await?;
    Register { rancher: &rancher, connection, name: &name.0, take_over }.run(&cx, Patience::new(timeout, steady)).await
}

async fn dns_entry(cx: Cx, harvester: Handle<Harvester>, HostName(host): HostName, address: String) -> Result<Applied> {
    let parsed = known(&address).then(|| address.parse::<IpAddr>()).transpose();
    let address = parsed.map_err(|_| Error::usage(format!("`{address}` is not an IP address")))?;
    let connection = &harvester.cluster.connect(&cx).await?;
    let entry = DnsEntry { connection, host: &host, address: address.filter(|_| known(&host)), mark: cx.mark()? };
    let changed = cx.converge(&entry).await?.changed;
    Ok(Applied { id: host, changed })
}
