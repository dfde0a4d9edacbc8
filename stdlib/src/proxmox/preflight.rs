//! Looks at all that a playbook is about to rely on, and reports every problem at once.

use std::collections::{BTreeMap, BTreeSet};

use hl_engine::{Cx, Error, Result};
use serde_json::{Value, json};

use super::api::Api;
use super::claims::Claim;
use super::cluster::{self, Kind, Place};
use super::config::{Config, text};
use super::machine::{DEFAULT_BRIDGE, Declared, Machine, Source, find_template, search};
use super::names::Vmid;
use super::privileges::{self, Needs};
use super::storage::{Shelf, Storages};
use super::template::{self, check_can_import};

/// What one node offers.
struct Node {
    storages: Storages,
    bridges: Vec<Value>,
}

struct Preflight<'a> {
    cx: &'a Cx,
    api: &'a Api,
    version: (u32, u32),
    listed: Vec<Place>,
    /// `None` for one that cannot be used.
    nodes: BTreeMap<String, Option<Node>>,
    needs: Needs,
    problems: Vec<Error>,
}

pub async fn run(cx: &Cx, api: &Api, templates: &BTreeMap<Vmid, template::Options>, guests: &[Machine]) -> Result<()> {
    let (version, listed) = (api.version(cx).await?, api.guests(cx).await?);
    let mut check =
        Preflight { cx, api, version, listed, nodes: BTreeMap::new(), needs: Needs::default(), problems: Vec::new() };
    for (id, options) in templates {
        let result = check.template(*id, options).await;
        check.note(result);
    }
    let mut newcomers = Vec::new();
    for machine in guests {
        let result = check.guest(machine, templates).await;
        newcomers.extend(check.note(result).filter(|is_new| *is_new).map(|_| &machine.it.declared));
    }
    let result = check.clashes(&newcomers).await;
    check.note(result);
    // Without its privileges a caller is shown empty lists, so whatever else seems wrong may not be.
    check.needs.check(cx, api).await?;
    let mut said = BTreeSet::new();
    Error::all(check.problems.into_iter().filter(|problem| said.insert(problem.to_string())))
}

impl Preflight<'_> {
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error.settled())).ok()
    }

    async fn visit(&mut self, name: &str) -> Result<()> {
        if self.nodes.contains_key(name) {
            return Ok(());
        }
        self.nodes.insert(name.to_owned(), None);
        let nodes = self.api.nodes(self.cx).await?;
        let names = || nodes.iter().map(|(name, _)| name.as_str());
        match nodes.iter().find(|(other, _)| other == name) {
            Some((_, true)) => {}
            Some(_) => return Err(Error::new(format!("the node {name} is offline"))),
            None => {
                let error = Error::new(format!("there is no node named {name}")).suggest(name, names());
                return Err(error.detail("the nodes", Vec::from_iter(names()).join(", ")));
            }
        }
        let storages = Storages::of(self.cx, self.api, name).await?;
        let bridges =
            self.api.list(self.cx, &format!("/nodes/{name}/network"), json!({ "type": "any_bridge" })).await?;
        self.nodes.insert(name.to_owned(), Some(Node { storages, bridges }));
        Ok(())
    }

    fn storage(&mut self, node: &str, named: Option<&str>, content: &str) {
        let Some(Some(Node { storages, .. })) = self.nodes.get(node) else { return };
        let chosen = storages.choose(named, content);
        let privileges: &[&'static str] = match content {
            "iso" | "import" => &["Datastore.Audit", "Datastore.AllocateTemplate", "Datastore.Allocate"],
            "images" | "rootdir" => &["Datastore.AllocateSpace"],
            _ => &["Datastore.Audit"],
        };
        let usual = if content == "rootdir" { "local-lvm" } else { "local" };
        let name = chosen.as_deref().ok().or(named).unwrap_or(usual);
        self.needs.add(format!("/storage/{name}"), None, privileges.iter().copied());
        self.note(chosen);
    }

    fn may_use(&mut self, node: &str, bridge: &str, vlan: Option<u16>) {
        let Some(Some(Node { bridges, .. })) = self.nodes.get(node) else { return };
        // The zone of a virtual network is not listed with it.
        if !bridges.iter().any(|it| it["iface"] == bridge && it["type"] == "vnet") {
            let vlan = vlan.filter(|vlan| *vlan > 0).map(|vlan| format!("/{vlan}")).unwrap_or_default();
            self.needs.add(format!("/sdn/zones/localnetwork/{bridge}{vlan}"), None, ["SDN.Use"]);
        }
    }

    fn bridge(&mut self, node: &str, name: &str, vlan: Option<u16>) {
        self.may_use(node, name, vlan);
        let Some(Some(Node { bridges, .. })) = self.nodes.get(node) else { return };
        if !bridges.iter().any(|bridge| bridge["iface"] == name) {
            let names: Vec<String> = bridges.iter().map(|bridge| text(&bridge["iface"])).collect();
            self.problems
                .push(Error::new(format!("{node} has no bridge named {name}")).detail("it has", names.join(", ")));
        }
    }

    async fn template(&mut self, id: Vmid, options: &template::Options) -> Result<()> {
        self.needs.add(format!("/vms/{id}"), None, ["VM.Audit"]);
        if self.listed.iter().any(|place| place.id == id) {
            return template::diff(self.api.look(self.cx, id).await?.as_ref(), &self.cx.mark()?).map(drop);
        }
        self.needs.add(format!("/vms/{id}"), None, privileges::TO_BUILD);
        check_can_import(self.version, id)?;
        let node = self.api.node_or_only(self.cx, options.node.as_deref()).await?;
        self.visit(&node).await?;
        self.needs.add(format!("/nodes/{node}"), None, ["Sys.AccessNetwork"]);
        self.storage(&node, Some(options.storage()), "images");
        self.storage(&node, options.image_storage.as_deref(), "import");
        self.bridge(&node, options.bridge(), None);
        self.api.locate(self.cx, id).await.map(drop)
    }

    /// Gives whether it is yet to be made.
    async fn guest(&mut self, machine: &Machine, templates: &BTreeMap<Vmid, template::Options>) -> Result<bool> {
        let (declared, options) = (&machine.it.declared, &machine.it.declared.options);
        let recorded = machine.recorded(self.cx)?.map(|record| record.id);
        let found = search(self.cx, &machine.api, &machine.it.mark, declared, recorded).await;
        let found = self.note(found).flatten();
        let claimed = found.as_ref().map(|found| machine.it.claim(found)).transpose();
        let is_seeded =
            self.note(claimed).flatten().map_or(declared.cloud_config.is_some(), |it| machine.it.is_seeded(&it));

        let id = found.as_ref().map(|found| found.place.id).or(options.id);
        let path = id.map_or("/vms".to_owned(), |id| format!("/vms/{id}"));
        self.needs.add(path, options.pool.as_deref(), privileges::over_guest(declared, is_seeded, self.version.0));
        if let Some(pool) = &options.pool {
            let is_missing = self.api.pool(self.cx, pool).await?.is_none();
            self.needs.add(
                format!("/pool/{pool}"),
                None,
                ["Pool.Audit"].into_iter().chain(is_missing.then_some("Pool.Allocate")),
            );
        }

        let node = match &found {
            Some(found) => found.place.node.clone(),
            None => self.source(declared, templates).await?,
        };
        self.visit(&node).await?;
        if options.storage.is_some() || (declared.kind == Kind::Container && found.is_none()) {
            self.storage(
                &node,
                options.storage.as_deref(),
                if declared.kind == Kind::Vm { "images" } else { "rootdir" },
            );
        }
        for storage in options.disks.iter().filter_map(|disk| disk.storage.as_deref()) {
            self.storage(&node, Some(storage), "images");
        }
        match &declared.snippets {
            _ if !is_seeded => {}
            Some(snippets) => self.storage(&node, Some(&snippets.storage), "snippets"),
            None => self.storage(&node, options.iso_storage.as_deref(), "iso"),
        }
        for (index, nic) in declared.nics().iter().enumerate() {
            // The first may keep the bridge that it has.
            if let Some(bridge) = nic.bridge.as_deref().or((index > 0 && found.is_none()).then_some(DEFAULT_BRIDGE)) {
                self.bridge(&node, bridge, nic.vlan);
            }
        }
        Ok(found.is_none())
    }

    /// Checks what a new guest is made from, and gives the node that it will be on.
    async fn source(&mut self, declared: &Declared, templates: &BTreeMap<Vmid, template::Options>) -> Result<String> {
        let (cx, api) = (self.cx, self.api);
        if let Some(Source::Template(id)) = &declared.source {
            self.needs.add(format!("/vms/{id}"), None, ["VM.Audit", "VM.Clone"]);
        }
        let (home, storage) = match &declared.source {
            Some(Source::Template(id)) if templates.contains_key(id) && !self.listed.iter().any(|it| it.id == *id) => {
                (api.node_or_only(cx, templates[id].node.as_deref()).await?, Some(templates[id].storage().to_owned()))
            }
            // A killed run may have left it half built.
            Some(Source::Template(id)) if templates.contains_key(id) => {
                let found = api.look_unlocked(cx, *id).await?;
                self.cloning(found.place, &found.config).await?
            }
            Some(source @ (Source::Template(_) | Source::TemplateNamed(_))) => {
                let found = find_template(cx, api, source, declared.node()).await;
                let Some((place, config)) = self.note(found) else {
                    return api.node_or_only(cx, declared.node()).await;
                };
                self.cloning(place, &config).await?
            }
            Some(source @ (Source::Archive(volume) | Source::Backup(volume))) => {
                let content = if matches!(source, Source::Archive(_)) { "vztmpl" } else { "backup" };
                let node = api.node_or_only(cx, declared.node()).await?;
                self.visit(&node).await?;
                self.storage(&node, Some(volume.storage()), content);
                if !(Shelf { api, node: &node, storage: volume.storage() }).has(cx, content, volume).await? {
                    self.problems.push(Error::new(format!("{node} has no {volume}")));
                }
                return Ok(node);
            }
            None => return Err(Error::new(format!("there is no {} to adopt", declared.name))),
        };
        let node = declared.node().unwrap_or(&home).to_owned();
        self.visit(&node).await?;
        if declared.options.storage.is_none() && storage.is_some() {
            self.storage(&node, storage.as_deref(), "images");
        }
        let is_shared = |it: &Node| it.storages.all.iter().any(|it| Some(&it.name) == storage.as_ref() && it.is_shared);
        if node != home && self.nodes.get(&node).and_then(Option::as_ref).is_some_and(|it| !is_shared(it)) {
            let error = format!(
                "{} is to be on {node}, but its template is on {home}, on storage that is not shared",
                declared.name
            );
            self.problems.push(Error::new(error).hint("give each node a template: `template: #{ node: id }`"));
        }
        Ok(node)
    }

    /// Notes what a clone of this template takes, and gives its node and storage.
    async fn cloning(&mut self, template: Place, config: &Config) -> Result<(String, Option<String>)> {
        let adds_serial_port = config.get("serial0").is_none().then_some("VM.Config.HWType");
        self.needs.add(format!("/vms/{}", template.id), None, ["VM.Clone"].into_iter().chain(adds_serial_port));
        self.visit(&template.node).await?;
        for (_, nic) in config.numbered("net") {
            if let Some(bridge) = nic.get("bridge") {
                self.may_use(&template.node, bridge, nic.get("tag").and_then(|tag| tag.parse().ok()));
            }
        }
        Ok((template.node, config.boot_storage()))
    }

    /// Compares the MACs and addresses of new guests with those that Proxmox knows other guests to have.
    async fn clashes(&mut self, newcomers: &[&Declared]) -> Result<()> {
        let wanted: Vec<(Claim, &Declared)> = (newcomers.iter().copied())
            .flat_map(|declared| declared.claims().into_iter().map(move |claim| (claim, declared)))
            .filter(|(claim, _)| !matches!(claim, Claim::Id(_)))
            .collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let (online, mark) = (self.api.online_nodes(self.cx).await?, self.cx.mark()?);
        for place in self.listed.iter().filter(|place| online.contains(&place.node)) {
            let Some(config) = place.config(self.cx, self.api).await?.filter(|it| !it.is_template()) else { continue };
            let is_ours = cluster::stamp(place, &config).is_some_and(|stamp| stamp.mark.id == mark.id);
            let held = held_by(&config);
            for (claim, declared) in wanted.iter().filter(|(claim, _)| held.contains(claim)) {
                let error =
                    Error::new(format!("{claim} of {} is in use by {place}, named {}", declared.name, config.name()));
                self.problems.push(if is_ours { error.hint("change or prune that one first") } else { error });
            }
        }
        Ok(())
    }
}

fn held_by(config: &Config) -> Vec<Claim> {
    let mut held = Vec::new();
    for (_, nic) in config.numbered("net").into_iter().chain(config.numbered("ipconfig")) {
        held.extend(nic.mac().map(|(_, mac)| Claim::Mac(mac.to_string())));
        held.extend(nic.get("ip").and_then(|ip| ip.split('/').next()?.parse().ok()).map(Claim::Address));
    }
    held
}
