//! The privileges that a playbook needs, and the commands that grant those that are missing.

use std::collections::{BTreeMap, BTreeSet};

use hl_engine::{Cx, Error, Result};
use serde_json::json;

use super::api::{Api, Login};
use super::cluster::Kind;
use super::machine::{Declared, Wait};

/// Those that building a template takes.
pub const TO_BUILD: [&str; 7] = [
    "VM.Allocate",
    "VM.Config.CPU",
    "VM.Config.Disk",
    "VM.Config.HWType",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.Options",
];

/// Those that managing a guest takes, on a server of this major version.
pub fn over_guest(declared: &Declared, is_seeded: bool, major: u32) -> Vec<&'static str> {
    let (options, is_vm) = (&declared.options, declared.kind == Kind::Vm);
    let agent = if major < 9 { "VM.Monitor" } else { "VM.GuestAgent.Audit" };
    let needs_agent =
        declared.wait() == Wait::Address || (declared.wait() == Wait::Ssh && declared.address().is_none());
    let conditional = [
        ("VM.Allocate", declared.source.is_some()),
        ("VM.Config.CPU", options.cpus.is_some() || options.cpu_type.is_some()),
        ("VM.Config.Memory", options.memory.is_some() || options.swap.is_some()),
        ("VM.Config.Disk", !is_vm || options.disk.is_some() || !options.disks.is_empty()),
        ("VM.Config.Network", !is_vm || options.nics.is_some()),
        ("VM.Config.CDROM", is_seeded),
        ("VM.Config.Cloudinit", is_seeded),
        (agent, is_vm && needs_agent),
    ];
    let conditional = conditional.into_iter().filter_map(|(privilege, is_needed)| is_needed.then_some(privilege));
    ["VM.Audit", "VM.PowerMgmt", "VM.Config.Options"].into_iter().chain(conditional).collect()
}

type ByPath = BTreeMap<String, BTreeSet<&'static str>>;

#[derive(Default)]
pub struct Needs {
    /// By the path that they are checked at, and the pool whose privileges count there too.
    needed: BTreeMap<(String, Option<String>), BTreeSet<&'static str>>,
}

impl Needs {
    pub fn add(&mut self, path: String, pool: Option<&str>, privileges: impl IntoIterator<Item = &'static str>) {
        self.needed.entry((path, pool.map(|pool| format!("/pool/{pool}")))).or_default().extend(privileges);
    }

    pub async fn check(&self, cx: &Cx, api: &Api) -> Result<()> {
        let (mut all, mut missing) = (ByPath::new(), ByPath::new());
        for ((path, pool), needed) in &self.needed {
            let mut has = granted(cx, api, path).await?;
            if let Some(pool) = pool {
                has.extend(granted(cx, api, pool).await?);
            }
            // The older way to be let download.
            if has.contains("Sys.Modify") && has.contains("Sys.Audit") {
                has.insert("Sys.AccessNetwork".to_owned());
            }
            // What is granted on a guest itself is deleted with it.
            let path = if path.starts_with("/vms/") { "/vms" } else { path };
            all.entry(path.to_owned()).or_default().extend(needed);
            for privilege in needed.iter().filter(|privilege| !has.contains(**privilege)) {
                missing.entry(path.to_owned()).or_default().insert(*privilege);
            }
        }
        if missing.is_empty() { Ok(()) } else { Err(refusal(&api.endpoint().login, &all, &missing)) }
    }
}

async fn granted(cx: &Cx, api: &Api, path: &str) -> Result<BTreeSet<String>> {
    let data = api.get(cx, "/access/permissions", json!({ "path": path })).await?;
    Ok(data[path].as_object().into_iter().flatten().map(|(privilege, _)| privilege.clone()).collect())
}

fn refusal(login: &Login, all: &ByPath, missing: &ByPath) -> Error {
    let joined = |privileges: &BTreeSet<&str>, by| Vec::from_iter(privileges.iter().copied()).join(by);
    let (name, user) = (login.name(), login.name().split('!').next().unwrap_or_default());
    let lacks: Vec<String> =
        missing.iter().map(|(path, privileges)| format!("{path}: {}", joined(privileges, ", "))).collect();

    // A grant hides those further up, so each role has all that its paths need and not only what they lack.
    let role = |path: &str| format!("hl-{}", path.split('/').nth(1).unwrap_or_default());
    let mut roles = ByPath::new();
    for (path, needed) in all.iter().filter(|(path, _)| missing.contains_key(*path)) {
        roles.entry(role(path)).or_default().extend(needed);
    }
    let define = |(role, privileges)| {
        let privileges = joined(privileges, ",");
        format!(
            "pveum role add {role} --privs {privileges} || pveum role modify {role} --append 1 --privs {privileges}"
        )
    };
    // A token has at most what its user has, and root has everything.
    let holders = [
        (user != "root@pam").then(|| format!("--users '{user}'")),
        (name != user).then(|| format!("--tokens '{name}'")),
    ];
    let holders = Vec::from_iter(holders.into_iter().flatten()).join(" ");
    let grant = |path: &String| format!("pveum acl modify {path} --roles {} {holders}", role(path));
    let commands: Vec<String> = roles.iter().map(define).chain(missing.keys().map(grant)).collect();
    Error::new(format!("{name} lacks privileges"))
        .detail("missing", lacks.join("\n"))
        .detail("to grant them", commands.join("\n"))
        .hint("run those commands as root on any node")
}
