//! What is declared of a VM, as KubeVirt's object, and how a VM that exists differs from it.

use std::net::Ipv4Addr;

use hl_engine::{Change, Error, Mark, Result, Size};
use serde_json::{Value, json};

use crate::digest::digest;
use crate::guest::{CloudConfig, StaticAddress};
use crate::harvester::catalog::Stock;
use crate::k8s::json::{Fields as _, set};
use crate::k8s::mark;

pub const RUNNING: &str = "RerunOnFailure";
pub const HALTED: &str = "Halted";
const NIC: &str = "default";
const CLAIMS: &str = "harvesterhci.io/volumeClaimTemplates";
const IMAGE: &str = "harvesterhci.io/imageId";
/// What only the first boot reads, and the VM does not show afterwards.
const ADDRESS: &str = "hl/address";
const USER: &str = "hl/user";
const CLOUD_INIT: &str = "hl/cloud-init";
const GROUP: &str = "hl/spread";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const MACHINE: &str = "/spec/template/spec";

pub struct StaticNetwork {
    pub address: StaticAddress,
    pub gateway: Option<Ipv4Addr>,
    pub dns: Vec<Ipv4Addr>,
}

pub struct Spec {
    pub name: String,
    pub stock: Stock,
    pub cpus: u16,
    pub memory: Size,
    pub disk: Size,
    /// The names of further volumes.
    pub volumes: Vec<String>,
    pub network: Option<StaticNetwork>,
    pub user: String,
    pub cloud_init: CloudConfig,
    pub spread: Option<String>,
    pub running: bool,
}

/// A size as Kubernetes writes it back.
pub fn quantity(size: Size) -> String {
    match size.to_string() {
        bytes if bytes.ends_with('B') => size.0.to_string(),
        scaled => format!("{scaled}i"),
    }
}

/// What a volume is called under `/dev/disk/by-id`. Virtio takes 20 characters.
pub fn serial(volume: &str) -> String {
    if volume.len() <= 20 { volume.to_owned() } else { digest(volume)[..20].to_owned() }
}

pub fn root_name(vm: &str) -> String {
    format!("{vm}-root")
}

pub fn secret_name(vm: &str) -> String {
    format!("{vm}-cloud-init")
}

/// VMs move between nodes, so their disks are shared block devices.
pub fn claim_spec(size: Size, class: Option<&str>) -> Value {
    let mut spec = json!({
        "accessModes": ["ReadWriteMany"],
        "volumeMode": "Block",
        "resources": { "requests": { "storage": quantity(size) } },
    });
    if let Some(class) = class {
        spec["storageClassName"] = class.into();
    }
    spec
}

/// The first usable address on the VM's own interface. The guest also reports those of its containers.
pub fn address_of(instance: &Value) -> Option<Ipv4Addr> {
    let interface = instance.items("/status/interfaces").iter().find(|it| it.has("/name"))?;
    let reported = [&interface["ipAddress"]].into_iter().chain(interface.items("/ipAddresses"));
    reported.filter_map(|it| it.as_str()?.parse::<Ipv4Addr>().ok()).find(|it| !it.is_link_local())
}

fn claims(live: &Value) -> Value {
    serde_json::from_str(live.annotation(CLAIMS).unwrap_or_default()).unwrap_or_default()
}

impl Spec {
    fn static_address(&self) -> String {
        self.network.as_ref().map_or_else(|| "dhcp".to_owned(), |network| network.address.0.to_string())
    }

    /// Empty for DHCP, which is what cloud-init does unasked.
    pub fn network_data(&self) -> String {
        let Some(StaticNetwork { address, gateway, dns }) = &self.network else { return String::new() };
        let mut nic = json!({ "match": { "name": "e*" }, "addresses": [address.0.to_string()] });
        nic["nameservers"] = json!({ "addresses": dns });
        if let Some(gateway) = gateway {
            nic["routes"] = json!([{ "to": "0.0.0.0/0", "via": gateway }]);
        }
        json!({ "version": 2, "ethernets": { "primary": nic } }).to_string()
    }

    /// The fields that may change later. `mark` is given for a VM of the stack's, whose disks are known.
    pub fn adjustable(&self, mark: Option<&Mark>) -> Value {
        let limits = json!({ "cpu": self.cpus.to_string(), "memory": quantity(self.memory) });
        let mut machine = json!({ "domain": { "cpu": { "cores": self.cpus }, "resources": { "limits": limits } } });
        let mut fields = json!({ "spec": { "runStrategy": if self.running { RUNNING } else { HALTED } } });
        if let Some(mark) = mark {
            let (disks, volumes): (Vec<_>, Vec<_>) = self.disks().unzip();
            machine["domain"]["devices"] = json!({ "disks": disks });
            machine["volumes"] = volumes.into();
            let mut root = json!({
                "metadata": { "name": root_name(&self.name), "annotations": { IMAGE: self.stock.image } },
                "spec": claim_spec(self.disk, Some(&self.stock.storage_class)),
            });
            mark::put_on(&mut root, mark);
            set(&mut fields, &["metadata", "annotations", CLAIMS], json!([root]).to_string());
        }
        set(&mut fields, &["spec", "template", "spec"], machine);
        fields
    }

    /// Each disk with its volume.
    fn disks(&self) -> impl Iterator<Item = (Value, Value)> {
        let disk = |name: &str| json!({ "name": name, "disk": { "bus": "virtio" } });
        let claim = |name: &str, claim: &str| json!({ "name": name, "persistentVolumeClaim": { "claimName": claim } });
        let (mut root, secret) = (disk("root"), json!({ "name": secret_name(&self.name) }));
        root["bootOrder"] = 1.into();
        let mut seed = json!({ "name": "cloud-init", "cloudInitNoCloud": { "secretRef": secret } });
        if self.network.is_some() {
            seed["cloudInitNoCloud"]["networkDataSecretRef"] = secret;
        }
        let data = self.volumes.iter().map(move |volume| {
            let name = format!("data-{}", serial(volume));
            let mut disk = disk(&name);
            disk["serial"] = serial(volume).into();
            (disk, claim(&name, volume))
        });
        [(root, claim("root", &root_name(&self.name)))].into_iter().chain(data).chain([(disk("cloud-init"), seed)])
    }

    pub fn manifest(&self, mark: &Mark) -> Value {
        let mut vm = self.adjustable(Some(mark));
        mark::put_on(&mut vm, mark);
        for (name, value) in
            [(ADDRESS, self.static_address()), (USER, self.user.clone()), (CLOUD_INIT, self.cloud_init.digest())]
        {
            vm["metadata"]["annotations"][name] = value.into();
        }
        let template = &mut vm["spec"]["template"];
        template["metadata"] = json!({ "labels": { "harvesterhci.io/vmName": self.name } });
        if let Some(group) = &self.spread {
            template["metadata"]["labels"][GROUP] = group.as_str().into();
            let term = json!({ "labelSelector": { "matchLabels": { GROUP: group } }, "topologyKey": "kubernetes.io/hostname" });
            let preferred = json!([{ "weight": 100, "podAffinityTerm": term }]);
            template["spec"]["affinity"] = json!({ "podAntiAffinity": { PREFERRED: preferred } });
        }
        let machine = &mut template["spec"];
        machine["hostname"] = self.name.as_str().into();
        machine["terminationGracePeriodSeconds"] = 120.into();
        machine["domain"]["devices"]["interfaces"] = json!([{ "name": NIC, "model": "virtio", "bridge": {} }]);
        machine["networks"] = json!([{ "name": NIC, "multus": { "networkName": self.stock.network } }]);
        vm
    }

    /// The differences that take a restart. One that would take a new VM is an error.
    pub fn changes(&self, live: &Value, is_ours: bool) -> Result<Vec<Change>> {
        let machine = live.at(MACHINE);
        let memory = machine.text("/domain/resources/limits/memory").parse().unwrap_or(Size(0));
        let mut changes = vec![
            Change::between("cpus", machine.count("/domain/cpu/cores"), Some(self.cpus.into())),
            Change::between("memory", memory, Some(self.memory)),
        ];
        if is_ours {
            let disk = claims(live).text("/0/spec/resources/requests/storage").parse().unwrap_or(self.disk);
            self.check_fixed(live, disk)?;
            let claims =
                machine.items("/volumes").iter().filter_map(|it| it.at("/persistentVolumeClaim/claimName").as_str());
            let attached: Vec<&str> = claims.filter(|name| *name != root_name(&self.name)).collect();
            changes.push(Change::between("disk", disk, Some(self.disk)));
            let list = |names: String| format!("[{names}]");
            changes.push(Change::between("volumes", list(attached.join(", ")), Some(list(self.volumes.join(", ")))));
        }
        Ok(changes.into_iter().flatten().collect())
    }

    fn check_fixed(&self, live: &Value, disk: Size) -> Result<()> {
        let (claims, address) = (claims(live), self.static_address());
        let mut fixed =
            vec![("address", live.annotation(ADDRESS), &address), ("user", live.annotation(USER), &self.user)];
        if self.stock.is_known() {
            fixed.push(("image", claims[0].annotation(IMAGE), &self.stock.image));
            fixed.push((
                "network",
                live.at(MACHINE).at("/networks/0/multus/networkName").as_str(),
                &self.stock.network,
            ));
        }
        let differing =
            fixed.into_iter().find_map(|(what, found, wanted)| Some((what, found.filter(|it| it != wanted)?)));
        let name = &self.name;
        let refusal = match differing {
            Some((what, found)) => format!("the {what} of {name} is {found}, and can only be set when it is made"),
            None if self.disk < disk => format!("the disk of {name} has {disk}, and cannot shrink"),
            None => return Ok(()),
        };
        Err(Error::new(refusal)
            .hint(format!("declare it as it was, or rebuild the VM, losing its root disk, with --replace {name}")))
    }

    pub fn has_other_cloud_init(&self, live: &Value) -> bool {
        live.annotation(CLOUD_INIT).is_some_and(|digest| digest != self.cloud_init.digest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec() -> Spec {
        Spec {
            name: "db".to_owned(),
            stock: Stock { image: "a/i".to_owned(), storage_class: "c".to_owned(), network: "a/n".to_owned() },
            cpus: 2,
            memory: Size(1536 << 20),
            disk: Size(20 << 30),
            volumes: vec!["data".to_owned()],
            network: None,
            user: "ubuntu".to_owned(),
            cloud_init: CloudConfig::default(),
            spread: None,
            running: true,
        }
    }

    #[test]
    fn finds_what_differs_and_refuses_what_needs_a_new_vm() {
        let live = spec().manifest(&Mark { stack: "s".to_owned(), id: "1".to_owned() });
        let stock = |image: &str| Stock { image: image.to_owned(), ..spec().stock };
        for (declared, expected) in [
            (spec(), Ok(vec![])),
            (Spec { cpus: 4, ..spec() }, Ok(vec![Change::new("cpus", 2, 4)])),
            (Spec { memory: Size(2 << 30), ..spec() }, Ok(vec![Change::new("memory", "1536M", "2G")])),
            (Spec { disk: Size(30 << 30), ..spec() }, Ok(vec![Change::new("disk", "20G", "30G")])),
            (Spec { volumes: vec![], ..spec() }, Ok(vec![Change::new("volumes", "[data]", "[]")])),
            (Spec { disk: Size(10 << 30), ..spec() }, Err("the disk of db has 20G, and cannot shrink")),
            (
                Spec { stock: stock("a/j"), ..spec() },
                Err("the image of db is a/i, and can only be set when it is made"),
            ),
        ] {
            assert_eq!(declared.changes(&live, true).map_err(|it| it.to_string()), expected.map_err(str::to_owned));
        }
    }

    #[test]
    fn only_a_usable_address_of_its_own_interface_counts() {
        for (interfaces, expected) in [
            (json!([{ "name": "default", "ipAddress": "fe80::1" }]), None),
            (json!([{ "name": "default", "ipAddress": "169.254.3.4" }, { "ipAddress": "172.17.0.1" }]), None),
            (
                json!([{ "name": "default", "ipAddress": "fe80::1", "ipAddresses": ["10.0.0.5"] }]),
                Some([10, 0, 0, 5].into()),
            ),
        ] {
            assert_eq!(address_of(&json!({ "status": { "interfaces": interfaces } })), expected);
        }
    }
}
