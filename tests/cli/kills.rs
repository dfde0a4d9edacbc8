use crate::api_server::ApiServer;
use crate::support::interrupt::survives_every_kill;
use crate::support::sshd::Sshd;
use crate::support::{Site, eventually};

/// Declares each kind of thing under the folder `root` of `host`.
const ON_A_HOST: &str = r#"
    host.dir(`${root}/app`, #{ mode: "0750" });
    let config = `${root}/app/config`;
    parallel([config, `${root}/deep/er/file`], |path| host.file(path, #{ content: secret("token"), mode: "0600" }));
    host.block(`${root}/theirs`, "ours", "our line");
    host.run(`cp ${config} ${root}/loaded`, #{ name: "reload", watch: [config], undo: `rm -f ${root}/loaded` });
"#;

fn on(host: &str) {
    let site = Site::new().env("HL_SECRET_TOKEN", "a given secret");
    site.write("site.rhai", &format!("let host = {host}; let root = {:?};\n{ON_A_HOST}", site.path("world")));
    site.write("world/theirs", "their line\n");
    survives_every_kill(&site, "site.rhai", || site.tree("world"));
}

#[test]
fn on_this_machine() {
    on("localhost()");
}

#[test]
fn over_ssh() {
    let Some(sshd) = Sshd::start() else { return };
    on(&sshd.host());
}

#[test]
fn in_a_cluster() {
    let Some(server) = ApiServer::shared() else { return };
    server.kubectl("create namespace kills");
    let path = [server.tools.clone()]
        .into_iter()
        .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>());
    let site = server.site(
        r#"
        let cluster = k8s::connect();
        let metadata = #{ name: "kills", namespace: "kills" };
        cluster.apply([
            #{ apiVersion: "v1", kind: "ConfigMap", metadata: metadata, data: #{ from: "apply" } },
            #{ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: #{ name: "kills" } },
        ]);
        helm::release(cluster, "web", #{ chart: "./chart", namespace: "kills", values: #{ from: "helm" } });
        "#,
    );
    let site = site.env("PATH", std::env::join_paths(path).unwrap());
    site.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {from: {{ .Values.from }} }\n";
    site.write("chart/templates/web.yaml", template);
    survives_every_kill(&site, "site.rhai", || {
        let maps = "get configmap kills web -n kills --ignore-not-found -o custom-columns=:.metadata.name,:.data";
        let release = server.kubectl("get secret -n kills -o name").contains("sh.helm.release");
        format!("{} role: {} release: {release}", server.kubectl(maps), server.has("clusterrole kills"))
    });
}

#[test]
fn a_command_that_outlives_the_killed_run_is_not_run_twice() {
    let Some(_) = crate::support::program("flock") else { return };
    let site = Site::with(r#"localhost().run("touch begun; sleep 1; echo once >>done", #{ creates: "done" });"#);
    let mut hl = crate::begin(&site, "run site.rhai");
    hl.kill().and_then(|()| hl.wait()).unwrap();
    site.hl("run site.rhai").ok();
    eventually("the command to end", || site.has("done"));
    assert_eq!(site.read("done"), "once\n");
}
