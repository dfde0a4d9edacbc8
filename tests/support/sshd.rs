//! A real OpenSSH server on a loopback port, which lets the current user in and ends with the test.
//!
//! ```ignore
//! let Some(sshd) = Sshd::start() else { return };
//! let site = Site::with(&format!(r#"{}.file("motd", #{{ content: "hi" }});"#, sshd.host()));
//! site.hl("run site.rhai").ok();
//! assert!(sshd.home().join("motd").exists());
//! ```
//!
//! The test owns the socket and gives each connection to an `sshd -i`. So no two tests race for a port, connections can
//! be counted and cut, and a changed setting or key holds from the next connection on.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use tempfile::TempDir;

use super::{program, skip};

/// A connection, and the thread that waits for its server to end.
type Served = (TcpStream, JoinHandle<()>);

pub struct Sshd {
    _dir: TempDir,
    root: PathBuf,
    pub port: u16,
    pub user: String,
    served: Arc<Mutex<Vec<Served>>>,
    closing: Arc<AtomicBool>,
    listener: Option<JoinHandle<()>>,
}

impl Sshd {
    /// `None`, after a [`super::skip`], where OpenSSH is not installed or would not let this account in.
    pub fn start() -> Option<Self> {
        static ADMITS: OnceLock<bool> = OnceLock::new();
        let ssh = program("ssh")?;
        let server = Self::listen()?;
        // Asked of OpenSSH's own client, so that a fault in hl can never pass for a reason to skip.
        if !*ADMITS.get_or_init(|| Self::listen().is_some_and(|trial| trial.admits(&ssh))) {
            skip("sshd does not let this account log in");
            return None;
        }
        Some(server)
    }

    fn admits(&self, ssh: &Path) -> bool {
        let mut ssh = Command::new(ssh);
        ssh.args(["-F", "none", "-p", &self.port.to_string(), "-i"]).arg(self.path("client_key"));
        let options =
            ["BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"];
        ssh.args(options.iter().flat_map(|option| ["-o", option])).args(["127.0.0.1", "true"]);
        ssh.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    }

    fn listen() -> Option<Self> {
        let sshd = program("sshd")?;
        program("ssh-keygen")?;
        let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap().trim().to_owned();
        if user == "root" {
            // As root it insists on this empty directory, which its service would have made.
            let _ = fs::create_dir("/run/sshd");
        }
        let dir = tempfile::tempdir().unwrap();
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut server = Self {
            root: dir.path().canonicalize().unwrap(),
            _dir: dir,
            port: socket.local_addr().unwrap().port(),
            user,
            served: Arc::default(),
            closing: Arc::default(),
            listener: None,
        };
        fs::create_dir(server.home()).unwrap();
        server.new_key("host_key", "ed25519");
        server.authorize(&server.new_key("client_key", "ed25519"));
        server.configure("");
        server.on_login("");

        let (root, served, closing) = (server.root.clone(), server.served.clone(), server.closing.clone());
        server.listener = Some(std::thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !closing.load(Ordering::SeqCst)) {
                let _ = stream.set_nodelay(true);
                let end = || OwnedFd::from(stream.try_clone().unwrap());
                let mut command = Command::new(&sshd);
                command.arg("-i").arg("-f").arg(root.join("config")).arg("-E").arg(root.join("log"));
                let mut served = served.lock().unwrap();
                let mut child = command.stdin(end()).stdout(end()).stderr(Stdio::null()).spawn().unwrap();
                let kept = stream.try_clone().unwrap();
                let reaper = std::thread::spawn(move || {
                    let _ = child.wait();
                    let _ = stream.shutdown(Shutdown::Both);
                });
                served.push((kept, reaper));
            }
        }));
        Some(server)
    }

    /// The Rhai expression for this host.
    pub fn host(&self) -> String {
        self.host_with(&format!("key: {:?}", self.path("client_key")))
    }

    /// The same with other options, and no key unless they name one.
    pub fn host_with(&self, options: &str) -> String {
        format!(r#"ssh::host("127.0.0.1", #{{ port: {}, user: "{}", {options} }})"#, self.port, self.user)
    }

    /// Where a login starts, and so where relative paths land. It is not the user's real home.
    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// One of the server's own files: `host_key`, `client_key`, each with `.pub`, or `log`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Makes or replaces a key pair among the server's files.
    pub fn new_key(&self, name: &str, kind: &str) -> PathBuf {
        let path = self.path(name);
        let _ = fs::remove_file(&path);
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-N", "", "-C", name, "-t", kind, "-f"]).arg(&path);
        if kind == "rsa" {
            keygen.args(["-b", "2048"]);
        }
        assert!(keygen.status().unwrap().success());
        path
    }

    /// Lets in this private key's owner, and nobody else.
    pub fn authorize(&self, key: &Path) {
        fs::copy(key.with_extension("pub"), self.path("authorized_keys")).unwrap();
    }

    /// Sets the lines of `sshd_config` that come before, and so override, the usual ones.
    pub fn configure(&self, settings: &str) {
        let root = self.root.display();
        let usual = format!(
            "HostKey {root}/host_key\nAuthorizedKeysFile {root}/authorized_keys\nStrictModes no\nUsePAM no\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nDisableForwarding yes\n\
             SetEnv HOME={root}/home\nForceCommand exec /bin/sh {root}/login\n"
        );
        fs::write(self.path("config"), format!("{settings}\n{usual}")).unwrap();
    }

    /// Sets shell text that runs at the start of each session, as a user's profile would.
    pub fn on_login(&self, script: &str) {
        fs::write(self.path("login"), format!("cd || exit\n{script}\nexec sh -c \"$SSH_ORIGINAL_COMMAND\"\n")).unwrap();
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.served.lock().unwrap().len()
    }

    /// Cuts every open connection. New ones are still accepted.
    pub fn cut(&self) {
        for (stream, _) in self.served.lock().unwrap().iter() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        let _ = self.listener.take().map(JoinHandle::join);
        self.cut();
        for (_, reaper) in self.served.lock().unwrap().drain(..) {
            let _ = reaper.join();
        }
    }
}
