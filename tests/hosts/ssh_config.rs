//! `~/.ssh/config`, and the ways through to a host.

use std::fs;

use crate::support::sshd::Sshd;
use crate::support::{Site, program};

fn forwarding() -> Option<Sshd> {
    Sshd::start().inspect(|sshd| sshd.configure("DisableForwarding no"))
}

fn block(alias: &str, sshd: &Sshd, more: &str) -> String {
    let (port, user, key) = (sshd.port, &sshd.user, sshd.path("client_key"));
    format!("Host {alias}\n HostName 127.0.0.1\n Port {port}\n User {user}\n IdentityFile {key:?}\n {more}\n")
}

/// Seeded files of lines that bear on one another, each read by OpenSSH too. Nothing connects.
#[test]
fn names_resolve_as_they_do_for_openssh() {
    const NAMES: [&str; 5] = ["nas", "NAS", "web1", "web2.lan", "db"];
    #[rustfmt::skip]
    const LINES: [&str; 22] = [
        "Host nas", "Host *", "host web? db", "Host web* !web1", "HOST=\"*.lan\" # nas", "Host *.test",
        "Match host *.test,nas", "Match !originalhost nas,db", "Match user admin", "Match all", "Match final host *.lan",
        "Match exec \"test %n = db\"", "Match host web* !user admin",
        "User admin", "\tUser = other", "HostName %h.one.test", "  hostname=two.test", "HostName 'three.test' # no",
        "Include conf.d/*.conf", "Include missing ~/.ssh/conf.d/b.conf", "# HostName comment.test", "Compression yes",
    ];
    let Some(ssh) = program("ssh") else { return };
    let site = Site::with(&format!("for name in {NAMES:?} {{ print(ssh::host(name).address.to_lower()); }}"));
    let site = site.env("USER", "someone");
    let mut seed = 1_usize;
    let mut file = |count: usize, includes: bool| {
        let mut next = || {
            seed = (seed * 75 + 74) % 65_537;
            LINES[seed % LINES.len()]
        };
        let lines = std::iter::repeat_with(&mut next).filter(|line| includes || !line.starts_with("Include"));
        lines.take(count).flat_map(|line| [line, "\r\n"]).collect::<String>()
    };
    for _ in 0..40 {
        let files = [("config", file(10, true)), ("conf.d/a.conf", file(3, false)), ("conf.d/b.conf", file(3, false))];
        fs::create_dir_all(site.path("home/.ssh/conf.d")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(site.path("home/.ssh").join(name), text).unwrap());
        let expected = NAMES.map(|name| {
            let said = site.run(site.program(&ssh).args(["-G", "-F", "home/.ssh/config", name])).ok().stdout;
            format!("{}\n", said.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap())
        });
        assert_eq!(site.hl("run site.rhai").ok().stdout, expected.concat(), "{files:#?}");
    }
}

#[test]
fn a_mistake_in_the_file_is_named_by_its_line() {
    let site = Site::with(r#"ssh::host("me@nas");"#);
    for (text, message) in [
        ("Host nas\nPort many", "config:2: `many` is not a port"),
        ("Host \"nas", "config:1: a quote is not closed"),
        ("Include config", "config:1: it includes itself"),
        ("Match host", "`Match host` has no value"),
        ("Host *\nUser me\nProxyJump edge", "lead in a circle"),
        ("IdentityFile ${NOT_SET}/key", "needs the variable NOT_SET"),
    ] {
        site.write("home/.ssh/config", text).hl("run site.rhai").code(2).says(message);
    }
}

#[test]
fn hosts_behind_a_jump_host_share_one_connection_to_it() {
    let (Some(edge), Some(one), Some(two)) = (forwarding(), Sshd::start(), Sshd::start()) else { return };
    let site = Site::with(r#"parallel(["one", "two"], |name| ssh::host(name).file("note", #{ content: name }));"#);
    site.write("home/.ssh/config", "Include hosts/*\nHost * !edge\n ProxyJump edge\n");
    site.write(
        "home/.ssh/hosts/all",
        &[block("edge", &edge, ""), block("one", &one, ""), block("two", &two, "")].concat(),
    );
    site.hl("run site.rhai --json").changed(2);
    assert_eq!(fs::read_to_string(two.home().join("note")).unwrap(), "two");
    assert_eq!(edge.connections(), 1);

    // The ledger holds the whole way.
    fs::remove_dir_all(site.path("home/.ssh")).unwrap();
    site.hl("ssh one cat note").ok().stdout("one");
    site.hl("destroy site.rhai --yes").ok();
    assert_eq!((edge.connections(), one.home().join("note").exists()), (3, false));
}

#[test]
fn each_hop_of_a_chain_is_checked_and_named_when_it_fails() {
    let (Some(first), Some(second), Some(last)) = (forwarding(), forwarding(), Sshd::start()) else { return };
    first.authorize(&last.path("client_key"));
    let jump = format!("{}@127.0.0.1:{},second", first.user, first.port);
    let host = last.host_with(&format!("key: {:?}, jump: {jump:?}", last.path("client_key")));
    let site = Site::with(&format!(r#"print({host}.query("head -c 5000000 /dev/zero | tr '\\0' x").stdout.len());"#));
    site.write("home/.ssh/config", &block("second", &second, ""));
    site.hl("run site.rhai").ok().stdout("5000000\n");
    assert_eq!([&first, &second, &last].map(Sshd::connections), [1, 1, 1]);

    second.configure("");
    site.hl("run site.rhai").code(1).says("does not forward connections").says("AllowTcpForwarding");
    first.new_key("host_key", "ed25519");
    site.hl("run site.rhai").code(1).says("on the way to").says("has changed");
    assert_eq!([&second, &last].map(Sshd::connections), [2, 1]);
}

#[test]
fn a_proxy_command_carries_the_connection() {
    let (Some(sshd), Some(busybox)) = (Sshd::start(), program("busybox")) else { return };
    let site = Site::with(r#"ssh::host("nas").dir("made");"#);
    let proxy = format!("ProxyCommand echo %n >{:?}; exec {busybox:?} nc %h %p", site.path("used"));
    site.write("home/.ssh/config", &block("nas", &sshd, &proxy)).hl("run site.rhai --json").changed(1);
    assert_eq!(site.read("used"), "nas\n");

    site.write("home/.ssh/config", &block("nas", &sshd, "ProxyCommand echo the tunnel is down >&2"));
    site.hl("run site.rhai").code(1).says("the tunnel is down");
}

#[test]
fn host_keys_are_looked_up_where_the_file_says() {
    let Some(sshd) = Sshd::start() else { return };
    let site = Site::with(r#"ssh::host("nas").dir("made");"#);
    let settings = "StrictHostKeyChecking yes\nHostKeyAlias filed\nUserKnownHostsFile ~/.ssh/%n.keys";
    site.write("home/.ssh/config", &block("nas", &sshd, settings));
    site.hl("run site.rhai").code(1).says("is not known");
    site.write("home/.ssh/nas.keys", &format!("filed {}", fs::read_to_string(sshd.path("host_key.pub")).unwrap()));
    site.hl("run site.rhai").ok();
}
