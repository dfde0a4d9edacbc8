//! What the bundled playbooks do not use.

use serde_json::json;

use crate::world::*;

const RUN: &str = "run site.rhai --json";

#[test]
fn any_cluster_is_imported_and_then_reached_through_rancher() {
    let Some(world) = World::with(json!({ "public_dns": true })) else { return };
    let site = world.site();
    site.write("chart/Chart.yaml", "{apiVersion: v2, name: note, version: 1.0.0}");
    site.write("chart/templates/note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-helm}}");
    let script = r#"
        let home = k8s::connect(#{ kubeconfig: param("harvester_kubeconfig", "", "") });
        server.import_cluster("home", #{ cluster: home, labels: #{ site: "oslo" }, steady: "0s" });
        let cluster = server.cluster("home");
        cluster.apply(#{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "applied" } });
        helm::release(cluster, "note", #{ chart: "chart" });
    "#;
    world.script(&site, "rancher_token", script);
    let (site, before) = (site.env("PATH", crate::bootstrap::path_with_helm()), world.describe());
    let notes = || world.names(FIRST, "/api/v1/namespaces/default/configmaps");

    site.hl(RUN).changed(4).never_says("********");
    assert!(!site.tree("state").contains("withheld"), "Rancher's URL is taken for a secret");
    assert_eq!(notes(), ["applied", "from-helm"]);
    assert!(!site.tree("state").contains(world.text("admin_token")));
    world.is_at_rest(&site, RUN);
    site.hl("destroy --yes").ok();
    assert_eq!((world.describe(), notes()), (before, vec![]));
}

#[test]
fn settings_and_apps_follow_their_declarations() {
    let Some(world) = World::new() else { return };
    let site = world.site();
    let script = r#"
        server.setting(param("setting", "ui-pl", ""), "Oslo");
        harvester::connect(#{ kubeconfig: param("harvester_kubeconfig", "", "") }).setting("log-level", "debug");
        let git = "https://github.com/harvester/harvester-ui-extension";
        let repository = server.repository("extensions", #{ git: git, branch: "gh-pages" }).id;
        server.app("harvester", #{
            repository: repository, version: "1.7.1", namespace: "cattle-ui-plugin-system", values: #{ a: param("a", 1, "") },
        });
    "#;
    world.script(&site, "rancher_token", script);
    site.hl(RUN).changed(4);
    assert_eq!(world.get("local", "/apis/management.cattle.io/v3/settings/ui-pl")["value"], "Oslo");
    assert_eq!(world.get(FIRST, &format!("{SETTINGS}/log-level"))["value"], "debug");
    world.is_at_rest(&site, RUN);
    site.hl(&format!("{RUN} --var setting=ui-pll")).code(1).says("did you mean `ui-pl`?");
    site.hl(&format!("{RUN} --var setting=server-version")).code(1).says("comes from Rancher's environment");
    site.hl(&format!("{RUN} --var a=2")).changed(1);
    in_order(&world.writes(), &["action=upgrade"]);
}

#[test]
fn raw_calls_follow_pages_hide_tokens_and_stay_on_the_server() {
    let Some(world) = World::new() else { return };
    let site = world.site();
    let script = r#"
        for name in ["a", "b", "c", "d"] { server.post("/v3/clusters", #{ name: name }); }
        let clusters = server.get("/v3/clusters").data;
        print(clusters.len());
        print(type_of(server.get("/v3/clusters/c-none1")));
        print(server.put("/v3/settings/ui-pl", #{ value: "Oslo" }).json.value);
        let made = server.post("/v3/tokens", #{ description: "mine" }).json;
        print(made.token);
        server.delete(made.links.self);
        server.get(`${server.url}.test/v3`);
    "#;
    world.script(&site, "rancher_token", script);
    site.hl("plan site.rhai").says("incomplete");
    assert_eq!(world.writes(), [""; 0]);
    let tokens = world.tokens();
    site.hl("run site.rhai").code(1).stdout("5\n()\nOslo\n********\n").says("is not a path on");
    assert_eq!(world.tokens(), tokens);
}
