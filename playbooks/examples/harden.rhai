//! Sets up Debian or Ubuntu servers: an administrator, logins by key alone, and automatic security updates.

let addresses = param("hosts", (), "Where to log in, each as user@address", #{ type: "list" });
let admin = param("admin", "deploy", "The administrator to add");
let key = param("key", "~/.ssh/id_ed25519", "Your private key, whose .pub the administrator gets");

parallel(addresses, #{ keep_going: true }, |address| {
    let host = ssh::host(address, #{ sudo: true });

    // These are kept: a destroy must neither shut you out nor let passwords back in.
    host.user(admin, #{ keep: true });
    host.authorized_key(admin, read_file(`${key}.pub`), #{ keep: true });
    host.line("/etc/sudoers.d/hl-admins", `${admin} ALL=(ALL) NOPASSWD: ALL`, #{ validate: "visudo -cf %s", keep: true });

    // The old door closes only once the new one has opened.
    let as_admin = ssh::host(address, #{ user: admin, key: key, sudo: true });
    wait_until(`${admin} can log in and use sudo`, #{ timeout: "20s" }, || as_admin.query("true").code == 0);
    // sshd takes the first value that it reads, so the name sorts early.
    let sshd = host.file("/etc/ssh/sshd_config.d/00-hl.conf", #{
        content: template("examples/sshd.conf.j2"),
        validate: "sshd -t -f %s",
        keep: true,
    });
    host.run("systemctl try-reload-or-restart ssh", #{ name: "reload sshd", watch: sshd });

    host.sysctl("net.ipv4.tcp_syncookies", 1);
    host.sysctl("net.ipv4.conf.all.accept_redirects", 0);
    host.absent_packages(["telnetd", "rsh-server"]);

    host.packages(["unattended-upgrades"]);
    host.file("/etc/apt/apt.conf.d/21hl-upgrades", #{ content: template("examples/upgrades.conf.j2") });
});
