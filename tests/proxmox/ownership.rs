//! What is not the stack's is never changed or deleted.

use serde_json::json;

use crate::bench::{Bench, DESTROY, RUN};
use crate::support::proxmox::{IMAGE, PROFILES};

#[test]
fn a_strangers_vm_with_the_wanted_id_or_name_is_left_alone() {
    for profile in PROFILES {
        let Some(bench) = Bench::new(profile) else { return };
        for (id, name, node) in [(101, "theirs", "pve"), (150, "web", "holly")] {
            bench.pve.control("guest", json!({ "vmid": id, "name": name, "node": node, "running": true }));
        }
        bench.web("").code(1).says("the VM 101 on pve, named theirs, exists, and this stack did not make it");
        bench.web("id: ()").code(1).says("the VM 150 on holly, named web, exists");
        bench.web("id: 102, adopt: true").code(1).says("the VM 150 on holly");
        bench.run(&format!("pve.template(101, #{{ {IMAGE} }});")).code(1).says("is not a VM's template");
        bench.run(&format!("pve.template(9000, #{{ {IMAGE} }});")).changed(0);
        bench.site.hl(DESTROY).ok();
        assert_eq!(bench.pve.writes(), [""; 0]);
    }
}

#[test]
fn a_copy_that_took_the_id_is_not_destroyed_in_the_originals_place() {
    let Some(bench) = Bench::new("9") else { return };
    bench.run(r#"pve.vm("a", usual + #{ id: 101 }); pve.vm("b", usual + #{ id: 102 });"#).ok();
    let description = bench.guest(101)["config"]["description"].clone();
    bench.pve.control("edit", json!({ "vmid": 102, "running": false }));
    bench.pve.control("remove", json!({ "vmid": 102 }));
    bench.pve.control("guest", json!({ "vmid": 102, "name": "copy", "config": { "description": description } }));
    let copy = bench.guest(102);
    bench.site.hl(DESTROY).ok();
    assert_eq!((bench.guest(101).is_null(), bench.guest(102)), (true, copy));
    assert!(!bench.world().contains(".iso"));
}

#[test]
fn an_adopted_vm_is_changed_but_neither_seeded_nor_deleted() {
    let Some(bench) = Bench::new("9") else { return };
    let config = json!({ "description": "Mine.", "tags": "old" });
    bench.pve.control("guest", json!({ "vmid": 150, "name": "web", "running": true, "config": config }));
    bench.web("id: (), template: (), adopt: true, on_boot: true").changed(1);
    bench.is_settled();
    bench.site.hl(DESTROY).ok();
    let guest = bench.guest(150);
    assert_eq!([&guest["status"], &guest["config"]["tags"]], ["running", "hl-site;old"]);
    assert!(guest["config"]["description"].as_str().unwrap().starts_with("Mine.") && !bench.world().contains(".iso"));
}

#[test]
fn a_lost_ledger_duplicates_nothing() {
    let Some(bench) = Bench::empty("9") else { return };
    let at_first = bench.world();
    bench
        .run(&format!(r#"pve.template(9000, #{{ {IMAGE} }}); pve.vm("web", usual + #{{ pool: "p" }}).snapshot("s1");"#))
        .ok();
    let ledgers = bench.site.tree("state");
    let ledger = ledgers.lines().filter_map(|line| line.split(' ').next()).find(|path| path.ends_with("ledger.jsonl"));
    std::fs::remove_file(bench.site.path(ledger.unwrap())).unwrap();
    bench.site.hl(RUN).changed(0);
    bench.site.hl(DESTROY).ok();
    assert_eq!(bench.world(), at_first);
}

#[test]
fn stacks_share_a_name_only_if_ids_keep_them_apart() {
    let Some(bench) = Bench::new("9") else { return };
    let site = bench.play(r#"pve.vm("web", usual + #{ id: param("id", (), "", #{ type: "int", optional: true }) });"#);
    site.hl("run site.rhai --stack prod --var id=4101").ok();
    site.hl("run site.rhai --stack staging").code(1).says("belongs to the stack `prod`");
    site.hl("run site.rhai --stack staging --var id=4101").code(1).says("belongs to the stack `prod`");
    let with_prod = bench.world();
    site.hl("run site.rhai --stack staging --var id=3101").ok();
    site.hl("destroy --stack staging --yes").ok();
    assert_eq!(bench.world(), with_prod);
}

#[test]
fn a_guest_that_cannot_be_seen_or_is_elsewhere_is_not_taken_for_gone() {
    let (Some(mut bench), Some(other)) = (Bench::new("9"), Bench::new("9")) else { return };
    bench.web("").ok();
    let first = std::mem::replace(&mut bench.pve, other.pve);
    bench.web("").code(1).says(&format!("web is in the cluster at {}", first.url));
    assert_eq!(bench.pve.writes(), [""; 0]);

    bench.pve = first;
    bench.connection = r#"token_id: "hl@pve!bare""#.to_owned();
    bench.web("").code(1).says("may not see the guest that has the id 101").says("VM 101 already exists");
}

#[test]
fn data_goes_only_when_that_is_asked_for() {
    let Some(bench) = Bench::new("9") else { return };
    bench.web("holds_data: true").ok();
    bench.site.hl("run site.rhai --replace web --yes").code(2).says("--delete-data");
    bench.play("").hl("run site.rhai --prune --yes").ok();
    assert_eq!(bench.guest(101)["status"], "running");
    bench.site.hl("run site.rhai --prune --yes --delete-data").ok();
    assert!(bench.guest(101).is_null());
}

#[test]
fn a_seed_that_a_strangers_clone_has_attached_stays() {
    let Some(bench) = Bench::new("9") else { return };
    bench.run(r#"pve.vm("web", usual + #{ id: 101 }); pve.vm("db", usual + #{ id: 102 });"#).ok();
    let config = json!({ "ide2": bench.guest(101)["config"]["ide2"] });
    bench.pve.control("guest", json!({ "vmid": 150, "name": "copy", "config": config }));
    bench.site.hl(DESTROY).ok().says("stays, as the VM 150 on pve uses it");
    assert!(bench.guest(101).is_null());
    let world = bench.world();
    assert!(world.contains("hl-web.iso") && !world.contains("hl-db.iso"), "{world}");
}

#[test]
fn a_template_that_another_stack_left_half_built_is_that_stacks_to_finish() {
    let Some(bench) = Bench::empty("9") else { return };
    let description = r#"Managed by hl: {"stack":"prod","id":"1","name":"(template)","vmid":9000}"#;
    bench.pve.control("guest", json!({ "vmid": 9000, "name": "half", "config": { "description": description } }));
    let refusal = bench.run(&format!("pve.template(9000, #{{ {IMAGE}, keep: true }});")).code(1);
    refusal.says("the stack `prod` has not finished building").says("run that stack again");
    assert_eq!(bench.pve.writes(), [""; 0]);
}
