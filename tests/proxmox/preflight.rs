//! What is wrong is said all at once, before anything is made.

use serde_json::json;

use crate::bench::{Bench, DESTROY};
use crate::support::proxmox::IMAGE;

#[test]
fn duplicates_and_bad_keys_are_mistakes_of_the_playbook() {
    let Some(bench) = Bench::new("9") else { return };
    let twins = r#"
        let a = usual + #{ id: 101, nics: [#{ mac: "02:00:00:00:00:0A", address: "192.168.1.5/24" }] };
        let b = usual + #{ id: 101, nics: [#{ mac: "02-00-00-00-00-0a", address: "192.168.1.5/25" }] };
        pve.preflight(#{ vms: #{ a: a, b: b, c: usual + #{ ssh_keys: ["~/.ssh/none.pub"] } } });
    "#;
    let ran = bench.run(twins).code(2).says("none.pub");
    ["the id 101", "the MAC 02:00:00:00:00:0a", "the address 192.168.1.5"]
        .iter()
        .fold(ran, |ran, thing| ran.says(&format!("{thing} is given to both a and b")));
    bench.run(r#"proxmox::id("qa" + "", 1);"#).code(2).says("staging");
    assert_eq!(bench.pve.requests().len(), 0);
}

#[test]
fn all_that_the_cluster_lacks_is_listed() {
    let Some(bench) = Bench::new("9") else { return };
    let config = json!({ "net0": "virtio=02:00:00:00:00:0A,bridge=vmbr0", "ipconfig0": "ip=192.168.1.5/24" });
    bench.pve.control("guest", json!({ "vmid": 150, "name": "theirs", "config": config }));
    let ran = bench.run(
        r#"pve.preflight(#{ vms: #{
            a: usual + #{ node: "hollie" },
            b: usual + #{ storage: "local-lmv", iso_storage: "local-zfs", nics: [#{ bridge: "vmbr9" }] },
            c: usual + #{ template: 9001 },
            d: usual + #{ id: 150 },
            e: usual + #{ nics: [#{ mac: "02:00:00:00:00:0a", address: "192.168.1.5/24" }] },
            f: usual + #{ node: "lloyd" },
        } });"#,
    );
    let problems = [
        "there is no node named hollie",
        "did you mean `local-lvm`?",
        "local-zfs takes no `iso` content",
        "pve has no bridge named vmbr9",
        "there is no template with the id 9001",
        "named theirs, exists, and this stack did not make it",
        "the MAC 02:00:00:00:00:0a of e is in use by the VM 150",
        "the address 192.168.1.5 of e is in use",
        "f is to be on lloyd, but its template is on pve",
    ];
    problems.iter().fold(ran.code(1), |ran, problem| ran.says(problem));
    assert_eq!(bench.pve.writes(), [""; 0]);
}

#[test]
fn the_commands_that_it_prints_grant_all_that_a_run_and_a_destroy_need() {
    let grants =
        regex::Regex::new(r"pveum acl modify (\S+) --roles (\S+) --users 'hl@pve' --tokens 'hl@pve!least'").unwrap();
    for (profile, agent, is_built) in [("9", "VM.GuestAgent.Audit", false), ("8.4", "VM.Monitor", true)] {
        let Some(mut bench) = Bench::empty(profile) else { return };
        bench.pve.control("storage", json!({ "storage": "local", "content": "iso,import" }));
        if is_built {
            let config = json!({ "ide2": "local-lvm:cloudinit", "serial0": null, "vga": null });
            bench.pve.control("guest", json!({ "vmid": 9000, "template": true, "config": config }));
        }
        let at_first = bench.world();
        bench.pve.control("token", json!({ "name": "least", "privileges": [] }));
        bench.connection = r#"node: "pve", token_id: "hl@pve!least""#.to_owned();
        let site = bench.play(&format!(
            r#"
            let image = #{{ {IMAGE} }};
            let web = usual + #{{ id: 101, cpus: 2, memory: "1G", disk: "5G", pool: "lab", wait: "address", nics: [#{{ vlan: 30 }}] }};
            let templates = if {is_built} {{ #{{}} }} else {{ #{{ "9000": image }} }};
            pve.preflight(#{{ templates: templates, vms: #{{ web: web }} }});
            for options in templates.values() {{ pve.template(9000, options); }}
            pve.vm("web", web);
            "#
        ));
        let grant = |refusal: &str| {
            for (_, [path, role]) in grants.captures_iter(refusal).map(|grant| grant.extract()) {
                let privileges = refusal
                    .split(&format!("pveum role add {role} --privs "))
                    .nth(1)
                    .unwrap()
                    .split(' ')
                    .next()
                    .unwrap();
                bench.pve.control(
                    "token",
                    json!({ "name": "least", "path": path, "privileges": Vec::from_iter(privileges.split(',')) }),
                );
            }
        };
        grant(&site.hl("run site.rhai").code(1).says("hl@pve!least lacks privileges").says(agent).stderr);
        if is_built {
            // What a template needs shows only once it may be seen.
            grant(&site.hl("run site.rhai").code(1).says("VM.Config.HWType").stderr);
        }
        site.hl("run site.rhai").ok();
        bench.is_settled();
        site.hl(DESTROY).ok();
        assert_eq!(bench.world(), at_first);
    }
}
