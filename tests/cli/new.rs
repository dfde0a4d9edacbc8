use crate::support::Site;

#[test]
fn the_starter_runs_and_nothing_is_overwritten() {
    let site = Site::new();
    site.hl("new lab/first").ok().stdout("lab/first.rhai\n");
    site.hl("run lab/first.rhai --json").changed(1);
    site.hl("run lab/first.rhai --json").changed(0);
    assert_eq!(site.read("lab/hello.txt"), "Hello, world!\n");
    site.write("lab/first.rhai", "mine").hl("new lab/first.rhai").code(2).says("exists already");
    assert_eq!(site.read("lab/first.rhai"), "mine");
    site.hl("new lab/").code(2);
}

#[test]
fn a_copy_of_each_bundled_playbook_passes_the_check() {
    let bundle = &Site::new().hl("list --json").events()[0];
    for entry in ["playbooks", "examples"].iter().flat_map(|group| bundle[group].as_array().unwrap()) {
        let site = Site::new();
        site.hl(&format!("new mine --from {}", entry["name"].as_str().unwrap())).ok();
        site.hl("check mine.rhai").ok();
    }
}

#[test]
fn a_copy_has_its_modules_and_templates_and_uses_them() {
    let site = Site::new();
    site.write("templates/hosts.j2", "mine");
    site.hl("new mine --from multipass-ha").ok().says("kept templates/hosts.j2");
    assert_eq!(site.read("templates/hosts.j2"), "mine");
    // The name of the last is computed.
    for file in ["lib/charts.rhai", "templates/haproxy.cfg.j2", "templates/charts/traefik.yaml.j2"] {
        assert!(site.has(file), "{file}");
    }
    site.write("templates/haproxy.cfg.j2", "{% if").write("lib/charts.rhai", "fn (");
    site.hl("check mine.rhai").code(2).says("at templates/haproxy.cfg.j2:1").says("at lib/charts.rhai:1");
    site.hl("new other --from multipas-ha").code(2).says("did you mean `multipass-ha`?");
    assert!(!site.has("other.rhai"));
}
