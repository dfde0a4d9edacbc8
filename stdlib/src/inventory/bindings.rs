//! Inventories as playbooks see them.

use std::path::PathBuf;
use std::sync::Arc;

use hl_engine::{Cx, Error, Handle, Library, Object, Result, known};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::model::{self, ALL, Variables};
use super::{connection, files, pattern, references};
use crate::host::Host;
use crate::ssh;

pub fn declare(library: &mut Library) {
    library.object::<Inventory>("Hosts in groups, with their variables.").field(
        "groups",
        "A map from each group to the names of its hosts, its children's included.",
        |it| it.0.group_names().map(|group| (group, it.0.members(group))).collect::<Value>(),
    );
    library
        .function("inventory(path)", inventory)
        .doc("Reads an Ansible inventory, INI or YAML, or a folder of them, with its `group_vars` and `host_vars`.")
        .example(r#"let site = inventory("hosts.ini");"#);
    library
        .function("Inventory.hosts(pattern?, options?)", hosts)
        .doc(
            "The hosts of a group or a pattern such as `web:!web[0]`, or else all, reached as their `ansible_*` \
             variables say. The options are for what those leave open.",
        )
        .example(r#"parallel(inventory("hosts.ini").hosts("web", #{ sudo: true }), |host| host.packages(["nginx"]));"#);
    library
        .function("Inventory.names(pattern?)", names)
        .doc("The names of those hosts.")
        .example(r#"let databases = inventory("hosts.ini").names("db");"#);
    library
        .function("Inventory.vars(host)", vars)
        .doc("The variables of a host, or of the host of this name, with its `inventory_hostname` and `group_names`.")
        .example(r#"let port = inventory("hosts.ini").vars("web01").http_port;"#);
}

#[derive(Clone)]
struct Inventory(Arc<model::Inventory>);

impl Object for Inventory {
    const NAME: &'static str = "Inventory";
}

impl Inventory {
    fn select(&self, pattern: Option<&str>) -> Result<Vec<&str>> {
        let pattern = pattern.unwrap_or(ALL);
        if known(pattern) { pattern::select(&self.0, pattern) } else { Err(Error::unknowable("the pattern")) }
    }

    fn variables(&self, cx: &Cx, name: &str) -> Result<Variables> {
        let variables = references::resolve(&self.0.variables(name)?);
        connection::mask_passwords(cx, &variables);
        Ok(variables)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a Host or its name")]
#[schemars(title = "a Host or text")]
enum Member {
    Name(String),
    Host(Handle<Host>),
}

async fn inventory(cx: Cx, path: PathBuf) -> Result<Inventory> {
    files::load(&cx, &cx.path(path)).map(|inventory| Inventory(Arc::new(inventory)))
}

async fn hosts(
    cx: Cx,
    inventory: Handle<Inventory>,
    pattern: Option<String>,
    options: Option<ssh::Options>,
) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for name in inventory.select(pattern.as_deref())? {
        let variables = inventory.variables(&cx, name)?;
        let host = connection::host(&cx, name, &variables, options.clone().unwrap_or_default()).await;
        let host = host.map_err(|error| error.context(format!("the inventory's host `{name}`")))?;
        hosts.push(Host::new(name.to_owned(), host.address.clone(), host.key.clone(), host.reach.clone()));
    }
    Ok(hosts)
}

async fn names(_: Cx, inventory: Handle<Inventory>, pattern: Option<String>) -> Result<Vec<String>> {
    Ok(inventory.select(pattern.as_deref())?.into_iter().map(str::to_owned).collect())
}

async fn vars(cx: Cx, inventory: Handle<Inventory>, host: Member) -> Result<Value> {
    let name = match &host {
        Member::Name(name) => name,
        Member::Host(host) => &host.name,
    };
    let mut variables = inventory.variables(&cx, name)?;
    variables.retain(|key, value| {
        let is_vaulted = files::is_vaulted(value);
        if is_vaulted {
            cx.warn(format!("`{key}` of `{name}` is left out: hl cannot read Ansible Vault"));
        }
        !is_vaulted
    });
    Ok(variables.into())
}
