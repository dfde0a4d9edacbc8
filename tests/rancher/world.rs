//! The one stand-in of this binary. A test has it to itself, freshly reset.

use std::cell::RefCell;
use std::io::{BufRead as _, BufReader, Write as _};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::{Value, json};

use crate::api_server::tool;
use crate::support::Site;

pub const REGISTER: &str = "run harvester-register --json";
pub const LEAVE: &str = "destroy --stack harvester-register --yes --json";
pub const FIRST: &str = "harvester-1";
pub const SECOND: &str = "harvester-2";
pub const SETTINGS: &str = "/apis/harvesterhci.io/v1beta1/settings";
pub const URL_SETTING: &str = "/apis/harvesterhci.io/v1beta1/settings/cluster-registration-url";
pub const COREFILE: &str = "/api/v1/namespaces/kube-system/configmaps/rke2-coredns-rke2-coredns";
pub const AGENT: &str = "/apis/apps/v1/namespaces/cattle-system/deployments/cattle-cluster-agent";
pub const FEATURES: &str = "/apis/management.cattle.io/v3/features";

/// It ends when its stdin closes, which is when the tests do.
struct StandIn {
    process: Child,
    answers: BufReader<ChildStdout>,
    info: Value,
}

impl StandIn {
    fn start(tools: &Path) -> Self {
        let mut command = Command::new("/usr/bin/python3");
        command.args([
            "-BEs",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/rancher"),
            "--harvesters",
            "2",
            "--tools",
        ]);
        let mut process = command.arg(tools).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut stand_in = Self { process, answers, info: Value::Null };
        stand_in.info = stand_in.read();
        stand_in
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the stand-in has ended")
    }
}

pub struct World {
    stand_in: RefCell<MutexGuard<'static, StandIn>>,
    pub info: Value,
}

impl World {
    pub fn new() -> Option<Self> {
        Self::with(json!({}))
    }

    pub fn with(modes: Value) -> Option<Self> {
        static STAND_IN: OnceLock<Mutex<StandIn>> = OnceLock::new();
        let tools = tool("HL_TEST_TOOLS")?;
        let stand_in = STAND_IN.get_or_init(|| Mutex::new(StandIn::start(&tools)));
        let stand_in = stand_in.lock().unwrap_or_else(PoisonError::into_inner);
        let world = Self { info: stand_in.info.clone(), stand_in: RefCell::new(stand_in) };
        world.reset(modes);
        Some(world)
    }

    pub fn tell(&self, command: Value) -> Value {
        let mut stand_in = self.stand_in.borrow_mut();
        writeln!(stand_in.process.stdin.as_mut().unwrap(), "{command}").unwrap();
        let answer = stand_in.read();
        assert!(answer["error"].is_null(), "{command}: {answer}");
        answer
    }

    pub fn reset(&self, modes: Value) {
        self.tell(json!({ "do": "reset", "modes": modes, "delays": { "all": 0.01 } }));
    }

    pub fn modes(&self, modes: Value) {
        self.tell(json!({ "do": "set", "modes": modes }));
    }

    pub fn delays(&self, delays: Value) {
        self.tell(json!({ "do": "set", "delays": delays }));
    }

    /// Befalls the next request of this method whose path matches.
    pub fn fault(&self, effect: &str, method: &str, path: &str) {
        self.tell(json!({ "do": "fault", "effect": effect, "method": method, "path": path }));
    }

    pub fn text(&self, field: &str) -> &str {
        self.info[field].as_str().unwrap()
    }

    pub fn kubeconfig(&self, cluster: &str) -> &str {
        self.info["kubeconfigs"][cluster].as_str().unwrap()
    }

    /// Registers a Harvester as an administrator would, and gives its id.
    pub fn register_by_hand(&self, cluster: &str, name: &str) -> String {
        self.tell(json!({ "do": "register", "cluster": cluster, "name": name }))["id"].as_str().unwrap().to_owned()
    }

    /// Null if there is no such thing.
    pub fn get(&self, server: &str, path: &str) -> Value {
        let answer = self.tell(json!({ "do": "request", "server": server, "path": path }));
        assert!(answer["status"] == 200 || answer["status"] == 404, "{path}: {answer}");
        if answer["status"] == 200 { answer["body"].clone() } else { Value::Null }
    }

    pub fn send(&self, server: &str, method: &str, path: &str, body: Value) {
        let answer =
            self.tell(json!({ "do": "request", "server": server, "method": method, "path": path, "body": body }));
        assert!(answer["status"].as_u64().unwrap() < 300, "{method} {path}: {answer}");
    }

    pub fn items(&self, server: &str, path: &str) -> Vec<Value> {
        self.get(server, path)["items"].as_array().unwrap().clone()
    }

    pub fn names(&self, server: &str, path: &str) -> Vec<String> {
        self.items(server, path).iter().map(|item| item["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn corefile(&self, cluster: &str) -> String {
        self.get(cluster, COREFILE)["data"]["Corefile"].as_str().unwrap().to_owned()
    }

    pub fn tokens(&self) -> Vec<String> {
        self.names("local", "/apis/management.cattle.io/v3/tokens")
    }

    /// Those since it was last asked.
    pub fn requests(&self) -> Vec<Value> {
        self.tell(json!({ "do": "requests", "clear": true }))["requests"].as_array().unwrap().clone()
    }

    /// The writes among them, as method and path.
    pub fn writes(&self) -> Vec<String> {
        let line = |it: &Value| format!("{} {}", it["method"].as_str().unwrap(), it["path"].as_str().unwrap());
        self.requests().iter().filter(|it| it["write"] == true).map(line).collect()
    }

    /// Neither a plan nor another run changes or writes anything.
    #[track_caller]
    pub fn is_at_rest(&self, site: &Site, run: &str) {
        self.requests();
        site.hl(&run.replacen("run", "plan --exit-code", 1)).ok();
        site.hl(run).changed(0);
        assert_eq!(self.writes(), [""; 0]);
    }

    /// All that the playbooks could touch, without the names that differ from run to run. Tokens are left out.
    pub fn describe(&self) -> String {
        self.tell(json!({ "do": "settle" }));
        let mut lines = vec![self.corefile(FIRST)];
        let value = |it: &Value| {
            format!("{} {} {}", it["metadata"]["name"], it["spec"]["value"], it["value"].as_str().unwrap_or_default())
        };
        lines.extend(self.items("local", FEATURES).iter().chain(&self.items(FIRST, SETTINGS)).map(value));
        let of_rancher = [
            "/apis/catalog.cattle.io/v1/clusterrepos",
            "/apis/catalog.cattle.io/v1/apps",
            "/apis/management.cattle.io/v3/clusters",
            "/apis/provisioning.cattle.io/v1/clusters",
            "/apis/rke-machine-config.cattle.io/v1/harvesterconfigs",
            "/api/v1/namespaces/cattle-global-data/secrets",
            "/api/v1/namespaces/fleet-default/secrets",
        ];
        let of_harvester = [
            "/apis/apps/v1/namespaces/cattle-system/deployments",
            "/api/v1/namespaces/cattle-system/secrets",
            "/apis/kubevirt.io/v1/virtualmachines",
            "/api/v1/persistentvolumeclaims",
            "/api/v1/namespaces/team-a/secrets",
            "/api/v1/namespaces/team-a/serviceaccounts",
            "/apis/rbac.authorization.k8s.io/v1/namespaces/team-a/rolebindings",
        ];
        let random = regex::Regex::new(r"\bcc?-(m-)?\w{5,8}\b|(credentials|provider)-\w+|import/\w+").unwrap();
        for (server, path) in of_rancher.map(|it| ("local", it)).into_iter().chain(of_harvester.map(|it| (FIRST, it))) {
            let mut names: Vec<_> =
                self.names(server, path).iter().map(|it| random.replace_all(it, "*").into_owned()).collect();
            names.sort();
            lines.push(format!("{path}: {}", names.join(" ")));
        }
        regex::Regex::new(r#"import/\S+|c-\w{5}"|by hl \w+"#).unwrap().replace_all(&lines.join("\n"), "*").into_owned()
    }

    /// A site with the variables and secrets of the bundled playbooks.
    pub fn site(&self) -> Site {
        let variables = [
            ("HL_VAR_RANCHER_URL", "url"),
            ("HL_VAR_RANCHER_ADDRESS", "address"),
            ("HL_VAR_RANCHER_CA", "ca"),
            ("HL_SECRET_RANCHER_TOKEN", "admin_token"),
            ("HL_SECRET_TEAM_TOKEN", "team_token"),
            ("HL_VAR_HARVESTER_NAMESPACE", "team_namespace"),
            ("HL_VAR_HARVESTER_IMAGE", "image"),
            ("HL_VAR_HARVESTER_NETWORK", "network"),
        ];
        let site = variables.iter().fold(Site::new(), |site, (name, field)| site.env(name, self.text(field)));
        site.env("HL_VAR_HARVESTER_KUBECONFIG", self.kubeconfig(FIRST))
            .env("HL_VAR_STEADY", "0s")
            .env("HL_VAR_PATIENCE", "1m")
    }

    /// Writes `site.rhai`, in which `server` is Rancher as the owner of this secret.
    pub fn script(&self, site: &Site, secret: &str, text: &str) {
        let options =
            format!("#{{ token: secret({secret:?}), ca: {}, address: {} }}", self.info["ca"], self.info["address"]);
        site.write("site.rhai", &format!("let server = rancher::connect({}, {options});\n{text}", self.info["url"]));
    }
}

/// Each of `parts` is in one of `lines`, in this order.
#[track_caller]
pub fn in_order(lines: &[String], parts: &[&str]) {
    let mut rest = lines.iter();
    for part in parts {
        assert!(rest.any(|line| line.contains(part)), "`{part}` is missing or out of order in {lines:#?}");
    }
}
