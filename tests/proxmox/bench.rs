//! A site whose playbooks have the stand-in as `pve`.

use serde_json::{Value, json};

use crate::support::proxmox::Proxmox;
use crate::support::{Ran, Site};

pub const RUN: &str = "run site.rhai --json";
pub const DESTROY: &str = "destroy site.rhai --yes";

pub struct Bench {
    pub pve: Proxmox,
    pub site: Site,
    /// Options of `proxmox::connect`.
    pub connection: String,
}

impl Bench {
    pub fn empty(profile: &str) -> Option<Self> {
        let pve = Proxmox::start(profile)?;
        Some(Self { site: pve.site(), pve, connection: r#"node: "pve", patience: "1s""#.to_owned() })
    }

    /// With a stranger's template 9000, as people make it by hand.
    pub fn new(profile: &str) -> Option<Self> {
        let bench = Self::empty(profile)?;
        let config = json!({ "ide2": "local-lvm:cloudinit", "tags": "golden" });
        bench.pve.control("guest", json!({ "vmid": 9000, "name": "noble", "template": true, "config": config }));
        Some(bench)
    }

    /// Writes the playbook. Its `usual` are the options of a VM whose boot is not waited for.
    pub fn play(&self, script: &str) -> &Site {
        let pve = self.pve.connect(&self.connection);
        self.site.write(
            "site.rhai",
            &format!("let pve = {pve};\nlet usual = #{{ template: 9000, wait: \"none\" }};\n{script}"),
        )
    }

    pub fn run(&self, script: &str) -> Ran {
        self.play(script).hl(RUN)
    }

    /// Runs a playbook of one VM, `web`, with the id 101 and these options.
    pub fn web(&self, options: &str) -> Ran {
        self.run(&web(options))
    }

    #[track_caller]
    pub fn guest(&self, id: u32) -> Value {
        self.pve.state()["guests"][id.to_string()].clone()
    }

    /// Neither a plan nor a run of the playbook finds anything to do, or writes.
    #[track_caller]
    pub fn is_settled(&self) {
        self.pve.writes();
        self.site.hl("plan site.rhai --exit-code").ok();
        self.site.hl(RUN).changed(0);
        assert_eq!(self.pve.writes(), [""; 0]);
    }

    /// All that a playbook could leave behind, less what differs from one run to the next.
    #[track_caller]
    pub fn world(&self) -> String {
        let state = self.pve.state();
        let guest = |(id, guest): (&String, &Value)| {
            let config = &guest["config"];
            let options =
                ["name", "hostname", "template", "cores", "memory", "tags", "scsi0", "scsi1", "rootfs", "lock"];
            json!([
                id,
                guest["node"],
                guest["status"],
                guest["pool"],
                guest["snapshots"],
                options.map(|key| &config[key])
            ])
        };
        let names = |key: &str| Vec::from_iter(state[key].as_object().unwrap().keys());
        let guests: Vec<Value> = state["guests"].as_object().unwrap().iter().map(guest).collect();
        let world = json!([guests, state["volumes"], names("pools"), names("jobs")]).to_string();
        regex::Regex::new(r"hl-[0-9a-f]{10}-([\w-]+)-[0-9a-f]+").unwrap().replace_all(&world, "hl-$1").into_owned()
    }
}

pub fn web(options: &str) -> String {
    format!(r#"let web = pve.vm("web", usual + #{{ id: 101 }} + #{{ {options} }}); output("web", web);"#)
}

impl Ran {
    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        self.summary()["outputs"][name].clone()
    }
}
