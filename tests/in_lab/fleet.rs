//! The `proxmox-fleet` playbook.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::lab::{CHECKOUT, Lab};
use crate::support::interrupt::survives_every_kill;
use crate::support::proxmox::Proxmox;

/// Each VM's name, its node, and that node's template.
const FLEET: [(&str, &str, u64); 3] = [("k8s-1", "lloyd", 9101), ("k8s-2", "holly", 9102), ("k8s-3", "mable", 9103)];

#[test]
fn two_environments_stand_side_by_side() {
    let Some(lab) = Lab::with("") else { return };
    let fleet = |command: &str, options: &str| {
        lab.sh(&format!("hl {command} {CHECKOUT}/playbooks/proxmox-fleet.rhai --json {options}"))
    };
    let ask = |command: &str| serde_json::from_str::<Value>(&lab.text(&format!("lab-proxmox {command}"))).unwrap();
    let writes = || {
        let requests = ask("requests clear=true");
        Vec::from_iter(requests.as_array().unwrap().iter().filter(|request| request["write"] == true).cloned())
    };

    fleet("run", "--var environment=qa").code(2).says("dev, staging, prod");
    assert_eq!(ask("requests"), json!([]));

    let mut identities = BTreeSet::new();
    for (environment, first_id, changes) in [("prod", 4101, 6), ("staging", 3101, 3)] {
        let summary = fleet("run", &format!("--var environment={environment}")).changed(changes).summary();
        let (state, writes) = (ask("state"), writes());
        for (id, (name, node, template)) in (first_id..).zip(FLEET) {
            let (vm, guest) = (&summary["outputs"]["vms"][name], &state["guests"][id.to_string()]);
            assert_eq!((&vm["id"], &vm["node"]), (&json!(id), &json!(node)));
            let newid = id.to_string();
            let clone = writes.iter().find(|write| write["params"]["newid"] == newid).unwrap();
            assert_eq!(clone["path"], format!("/nodes/{node}/qemu/{template}/clone"));

            // These two are read from the running machine.
            assert_eq!((&guest["hostname"], &guest["addresses"]), (&json!(name), &json!([vm["primary_ip"]])));
            let (mac, address) = (vm["macs"][0].as_str().unwrap(), vm["primary_ip"].as_str().unwrap());
            assert!(guest["config"]["net0"].as_str().unwrap().to_lowercase().contains(mac), "{guest}");
            identities.extend([mac.to_owned(), address.to_owned()]);
        }
    }
    assert_eq!(identities.len(), 12, "a MAC or an address is used twice: {identities:?}");

    fleet("run", "--var environment=prod").changed(0);
    assert_eq!(writes(), [] as [Value; 0]);

    let ids = |state: &Value| Vec::from_iter(state["guests"].as_object().unwrap().keys().cloned());
    fleet("destroy", "--yes --stack proxmox-fleet-prod").ok();
    assert_eq!(ids(&ask("state")), ["3101", "3102", "3103", "9101", "9102", "9103"]);
    fleet("run", "--var environment=staging").changed(0);

    fleet("destroy", "--yes --stack proxmox-fleet-staging").ok();
    let state = ask("state");
    let templates: BTreeSet<_> = FLEET.map(|(_, node, id)| format!("{node}/local-lvm:base-{id}-disk-0")).into();
    assert_eq!((&state["volumes"], &state["complaints"]), (&json!(templates), &json!([])));
}

/// On modelled guests, since no step here depends on what runs inside one.
#[test]
fn a_kill_anywhere_loses_nothing_and_leaves_nothing() {
    let Some(pve) = Proxmox::start("9") else { return };
    // The playbook keeps the templates that it builds, so the first run would differ from the rest.
    for (_, node, template) in FLEET {
        pve.control("guest", json!({ "vmid": template, "node": node, "template": true }));
    }
    let site = pve.site();
    let Proxmox { url, token_id, ca, .. } = &pve;
    // With these two settings nothing is fetched, and no guest's made-up address is contacted.
    let variables = json!({
        "cloud_image_checksum": "0".repeat(64),
        "wait_for": "none",
        "proxmox_url": url,
        "proxmox_token_id": token_id,
        "proxmox_ca": ca,
        "vms": { "k8s-1": { "index": 1, "node": "lloyd" }, "k8s-2": { "index": 2, "node": "holly" } },
    });
    site.write("fleet.json", &variables.to_string());

    survives_every_kill(&site, &format!("{CHECKOUT}/playbooks/proxmox-fleet.rhai --vars fleet.json"), || {
        let state = pve.state();
        let describe = |(id, guest): (&String, &Value)| {
            let options = ["name", "cores", "memory", "net0", "scsi0", "tags", "lock"].map(|key| &guest["config"][key]);
            json!([id, guest["node"], guest["status"], guest["hostname"], guest["addresses"], options])
        };
        let guests = Vec::from_iter(state["guests"].as_object().unwrap().iter().map(describe));
        // An ISO's name ends in a digest of its content, which holds keys that are new each time.
        let volumes = state["volumes"].as_array().unwrap().iter().map(|volume| volume.as_str().unwrap());
        let volumes = Vec::from_iter(volumes.map(|name| name.split_once(":iso/").map_or(name, |(place, _)| place)));
        format!("{guests:#?}\n{volumes:#?}")
    });
}
