//! The lab's Proxmox stand-in on a loopback port, with modelled guests. It ends with the test.
//!
//! ```ignore
//! let Some(pve) = Proxmox::start("9") else { return };
//! let site = pve.site();
//! site.write("site.rhai", &format!(r#"print({}.get("/version"));"#, pve.connect("")));
//! site.hl("run site.rhai").ok();
//! assert!(pve.writes().is_empty());
//! ```
//!
//! A guest's address is made up, so a playbook must not wait for SSH or use `.host` unless it has declared a loopback
//! address and the port of its own [`Sshd`](super::sshd::Sshd).

use std::io::{BufRead as _, BufReader, Write as _};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Site, program};

pub const PROFILES: [&str; 3] = ["9", "8.4", "8.2"];
/// An image that the stand-in can download, as options of `template`.
pub const IMAGE: &str = r#"image: "https://images.lab.test/noble.img",
    checksum: "bc30e3a0dce0ea901ad47649885ec8a2b37d7172bb8a76b8eec8f97be7a5a83c""#;

pub struct Proxmox {
    _dir: TempDir,
    process: Mutex<(Child, BufReader<ChildStdout>)>,
    pub url: String,
    /// The file of its authority.
    pub ca: String,
    pub fingerprint: String,
    pub token_id: String,
    pub token_secret: String,
}

impl Proxmox {
    /// `None`, after a [`super::skip`], where Python or OpenSSL is missing. Its clock makes every delay all but vanish.
    pub fn start(profile: &str) -> Option<Self> {
        let (python, _) = (program("python3")?, program("openssl")?);
        let dir = tempfile::tempdir().unwrap();
        let mut command = Command::new(python);
        command.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/proxmox"), "--dir"]).arg(dir.path());
        command.args(["--profile", profile, "--time-scale", "0.0001", "--polls", "0"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut replies = BufReader::new(child.stdout.take().unwrap());
        let greeting = read(&mut replies);
        let text = |key: &str| greeting[key].as_str().unwrap().to_owned();
        let (token_id, token_secret) = text("token").split_once('=').map(|(id, it)| (id.into(), it.into())).unwrap();
        let (url, ca, fingerprint) = (text("url"), text("ca"), text("fingerprint"));
        Some(Self { _dir: dir, process: Mutex::new((child, replies)), url, ca, fingerprint, token_id, token_secret })
    }

    /// A site that has the token's secret as `proxmox_token`.
    pub fn site(&self) -> Site {
        Site::new().env("HL_SECRET_PROXMOX_TOKEN", &self.token_secret)
    }

    /// The Rhai expression for this cluster, with `options` over the usual ones.
    pub fn connect(&self, options: &str) -> String {
        let Self { url, token_id, ca, .. } = self;
        let usual = format!(r#"token_id: "{token_id}", token_secret: secret("proxmox_token"), ca: {ca:?}"#);
        format!(r#"proxmox::connect("{url}", #{{ {usual} }} + #{{ {options} }})"#)
    }

    /// Does something behind the API's back; docs/lab-proxmox.md lists what.
    #[track_caller]
    pub fn control(&self, command: &str, mut arguments: Value) -> Value {
        arguments["do"] = command.into();
        let reply = {
            let (child, replies) = &mut *self.process.lock().unwrap();
            writeln!(child.stdin.as_mut().unwrap(), "{arguments}").unwrap();
            read(replies)
        };
        assert!(reply["error"].is_null(), "{arguments}: {reply}");
        reply["ok"].clone()
    }

    /// All that it holds, once its tasks have ended. A call that it does not model fails the test here.
    #[track_caller]
    pub fn state(&self) -> Value {
        self.control("settle", json!({}));
        let state = self.control("state", json!({}));
        assert_eq!(state["complaints"], json!([]));
        state
    }

    /// The requests since the last call of this or of [`Self::writes`].
    pub fn requests(&self) -> Vec<Value> {
        serde_json::from_value(self.control("requests", json!({ "clear": true }))).unwrap()
    }

    /// Those of them that write, as `METHOD PATH`.
    pub fn writes(&self) -> Vec<String> {
        let line = |it: &Value| format!("{} {}", it["method"].as_str().unwrap(), it["path"].as_str().unwrap());
        self.requests().iter().filter(|request| request["write"] == true).map(line).collect()
    }
}

fn read(replies: &mut BufReader<ChildStdout>) -> Value {
    let mut line = String::new();
    replies.read_line(&mut line).unwrap();
    serde_json::from_str(&line).expect("the Proxmox stand-in has ended")
}

impl Drop for Proxmox {
    fn drop(&mut self) {
        if let Ok((child, _)) = self.process.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
