//! Makes a guest, with the stack's mark on it from its first moment. All else is then an edit.

use hl_engine::{Cx, Error, ErrorKind, Result, Size};
use serde_json::{Value, json};

use super::declared::Source;
use super::nic::Nic;
use super::resource::Machine;
use crate::proxmox::api::{Api, Cause, Reply};
use crate::proxmox::backup;
use crate::proxmox::cluster::{Kind, Place, turn_at};
use crate::proxmox::config::Config;
use crate::proxmox::mark::Stamp;
use crate::proxmox::names::{Vmid, Volume};
use crate::proxmox::storage::Storages;

const CONTAINER_DISK: Size = Size(8 << 30);

/// Of several with one name, the one on `node` is taken.
pub async fn find_template(cx: &Cx, api: &Api, source: &Source, node: Option<&str>) -> Result<(Place, Config)> {
    let mut places = match source {
        Source::Template(id) => Vec::from_iter(api.locate(cx, *id).await?),
        _ => api.guests(cx).await?,
    };
    let (wanted, name) = match source {
        Source::Template(id) => (format!("with the id {id}"), None),
        Source::TemplateNamed(name) => (format!("named {name}"), Some(name.as_str())),
        Source::Archive(volume) | Source::Backup(volume) => {
            return Err(Error::new(format!("{volume} is no VM's template")));
        }
    };
    places.retain(|place| name.is_none() || place.name.is_none() || place.name.as_deref() == name);
    let mut templates = Vec::new();
    for place in places.into_iter().filter(|place| place.kind == Kind::Vm) {
        let is_it = |config: &Config| config.is_template() && name.is_none_or(|name| config.name() == name);
        templates.extend(place.config(cx, api).await?.filter(is_it).map(|config| (place, config)));
    }
    if templates.iter().any(|(place, _)| Some(&*place.node) == node) {
        templates.retain(|(place, _)| Some(&*place.node) == node);
    }
    match (templates.pop(), templates.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => Err(Error::new(format!("there are several templates {wanted}")).hint("give the id of one")),
        (None, _) => {
            Err(Error::new(format!("there is no template {wanted}")).hint("`template(id, options)` builds one"))
        }
    }
}

impl Machine {
    pub(super) async fn create(&self, cx: &Cx, id: Vmid) -> Result<()> {
        let (declared, options) = (&self.it.declared, &self.it.declared.options);
        let stamp = Stamp { fresh: true, ..Stamp::new(&self.it.mark, &declared.name, Some(id)) };
        let name_key = if declared.kind == Kind::Vm { "name" } else { "hostname" };
        let params = json!({ name_key: declared.name, "description": stamp.below(""), "pool": options.pool, "storage": options.storage });
        let reply = match &declared.source {
            Some(Source::Archive(archive)) => self.unpack(cx, id, archive, params).await,
            Some(Source::Backup(archive)) => self.restore(cx, id, archive, params).await,
            Some(template) => self.copy(cx, id, template, params).await,
            None => return Err(Error::new("there is nothing to make it from")),
        };
        match reply {
            Ok(_) => Ok(()),
            // The next look draws another id.
            Err(lost) if lost.cause == Cause::Taken && options.id.is_none() => {
                Err(lost.error.with_kind(ErrorKind::Transient))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn copy(&self, cx: &Cx, id: Vmid, source: &Source, mut params: Value) -> Reply {
        let (declared, options) = (&self.it.declared, &self.it.declared.options);
        let (template, config) = find_template(cx, &self.api, source, declared.node()).await?;
        let has = config.boot_disk().and_then(|disk| config.properties(disk).size());
        if let Some((has, wanted)) = has.zip(options.disk).filter(|(has, wanted)| has > wanted) {
            return Err(
                Error::new(format!("`disk` is {wanted}, but the template's has {has} and cannot shrink")).into()
            );
        }
        let target = declared.node().filter(|node| *node != template.node);
        params["newid"] = json!(id);
        params["full"] = (!options.linked).into();
        params["target"] = target.into();

        let storage = options.storage.as_ref().map(ToString::to_string).or(config.boot_storage());
        let _turn = turn_at(cx, &storage.unwrap_or_default()).await?;
        cx.progress(format!("cloning {}", template.id));
        self.api.post(cx, &template.path("clone"), params).await.map_err(|mut failure| {
            if target.is_some() && failure.cause == Cause::Other {
                failure.error =
                    failure.error.hint("a clone crosses nodes only on shared storage; give each node a template");
            }
            failure
        })
    }

    async fn unpack(&self, cx: &Cx, id: Vmid, archive: &Volume, mut params: Value) -> Reply {
        let (declared, options) = (&self.it.declared, &self.it.declared.options);
        let node = self.api.node_or_only(cx, declared.node()).await?;
        let storage = self.root_storage(cx, &node).await?;
        let gigabytes = options.disk.unwrap_or(CONTAINER_DISK).0 as f64 / f64::from(1 << 30);
        let keys: Vec<&str> =
            [&self.it.keys.stack].into_iter().chain(&declared.public_keys).map(String::as_str).collect();
        let unprivileged = options.unprivileged.unwrap_or(true);
        params["vmid"] = json!(id);
        params["ostemplate"] = json!(archive);
        params["rootfs"] = format!("{storage}:{gigabytes}").into();
        params["ssh-public-keys"] = keys.join("\n").into();
        params["unprivileged"] = unprivileged.into();
        params["features"] = options.nesting.unwrap_or(unprivileged).then_some("nesting=1").into();
        if options.nics.is_none() {
            params["net0"] = Nic::default().over(Kind::Container, 0, None, self.it.spare_mac(0)).to_string().into();
        }
        let _turn = turn_at(cx, &storage).await?;
        cx.progress(format!("unpacking {archive}"));
        self.api.post(cx, &format!("/nodes/{node}/lxc"), params).await
    }

    async fn restore(&self, cx: &Cx, id: Vmid, archive: &Volume, mut params: Value) -> Reply {
        let (kind, node) = (self.it.declared.kind, self.api.node_or_only(cx, self.it.declared.node()).await?);
        if kind == Kind::Container {
            params["storage"] = self.root_storage(cx, &node).await?.into();
        }
        // The original may still be running.
        params["unique"] = true.into();
        backup::unpack(cx, &self.api, &Place { kind, id, node, pool: None, name: None }, archive, params).await
    }

    async fn root_storage(&self, cx: &Cx, node: &str) -> Result<String> {
        Storages::of(cx, &self.api, node).await?.choose(self.it.declared.options.storage.as_deref(), "rootdir")
    }
}
