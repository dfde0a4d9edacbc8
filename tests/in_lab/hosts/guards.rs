//! What is refused, and what `destroy` leaves.

use super::Machine;

const CONFIGURATION: &str = "find /etc/fstab /etc/passwd /etc/apt /etc/sysctl.d /etc/modules-load.d /etc/systemd/system \
                             -type f -exec md5sum {} + | sort; ls /media /etc/hl 2>&1; :";

impl Machine<'_> {
    /// Each call fails with its message. One run serves them all.
    #[track_caller]
    pub(super) fn refuses(&self, calls: &[(&str, &str)]) {
        let catch = |(call, _): &(&str, &str)| {
            format!("try {{ host.{call}; print(\"done\"); }} catch (error) {{ print(error.message); }}\n")
        };
        let ran = self.play(&calls.iter().map(catch).collect::<String>()).hl("run").ok();
        assert_eq!(ran.stdout.lines().count(), calls.len(), "{ran}");
        for (said, (call, message)) in ran.stdout.lines().zip(calls) {
            assert!(said.contains(message), "{call} gave: {said}");
        }
    }
}

pub fn what_the_host_refuses_is_not_written_down(machine: &Machine) {
    machine.sh("mkdir -p /opt/d/m && mount -t tmpfs tmpfs /opt/d/m && ln -s /etc/shadow /opt/d/authorized_keys
        useradd --home-dir /home/eve --create-home eve && ln -s /opt/d /home/eve/.ssh");
    machine.sh("sed -i 's|^deb |&[signed-by=/etc/apt/trusted.gpg.d/lab.asc] |' /etc/apt/sources.list");
    let before = machine.sh(CONFIGURATION);
    let docker = r#"url: "https://download.docker.com/linux/debian", suites: ["bookworm"], components: ["stable"]"#;
    let mirror = r#"url: "http://mirror.lab.test/debian", suites: ["/"]"#;
    let signed = |source: &str, key: &str| format!(r#"apt_repository("bad", #{{ {source}, key: "{key}" }})"#);
    machine.refuses(&[
        (r#"sysctl("net.ipv4.no_such", 1)"#, "does not take effect"),
        (r#"sysctl("net.ipv4.ip_default_ttl", "many")"#, "does not take effect"),
        (r#"kernel_module("no_such")"#, "does not take effect"),
        (r#"mount("/media/x/y", #{ source: "/dev/no-such", type: "ext4", options: "nofail" })"#, "cannot mount"),
        (r#"mount("/opt/d/m", #{ source: "/etc", options: "bind" })"#, "tmpfs is mounted at /opt/d/m"),
        (r#"absent("/opt/d", #{ recursive: true })"#, "cannot remove /opt/d"),
        (r#"timer("bad", #{ command: "true", schedule: "fortnightly" })"#, "is not valid"),
        (r#"timer("apt-daily", #{ command: "true", schedule: "daily" })"#, "is not valid"),
        (r#"unit("sshd.service", "")"#, "cannot look at"),
        (r#"apt_repository("bad", #{ url: "https://download.docker.com/none", suites: ["/"] })"#, "is not valid"),
        (&signed(docker, r"-----BEGIN PGP PUBLIC KEY BLOCK-----\n"), "bad.asc is not valid"),
        // The machine has this source already, with its key in another file.
        (&signed(mirror, &machine.sh("cat /etc/apt/trusted.gpg.d/lab.asc").replace('\n', r"\n")), "is not valid"),
        (r#"mount("/opt/d/m", #{ source: "tmpfs", type: "ext4" })"#, "tmpfs is mounted at /opt/d/m, not ext4"),
        (r#"user("carl", #{ shell: "/bin/no-such" })"#, "cannot set up the user"),
        (r#"authorized_key("nobody-here", read_file("ann.pub"))"#, "there is no user"),
        (r#"authorized_key("eve", read_file("ann.pub"))"#, "lead out of its home"),
        (r#"absent_packages(["libjq1"])"#, "apt cannot remove"),
    ]);
    assert_eq!(machine.sh(CONFIGURATION), before);
    assert_eq!(machine.sh("dpkg-query -W -f '${db:Status-Abbrev}' libjq1; ls /opt/d"), "ii authorized_keys\nm");
    machine.play(r#"host.unit("bad.service", "[Service]\nType=simple\n");"#);
    machine.hl("run").code(1).says("systemd cannot load bad.service");
    machine.hl("run").code(1);
    machine.destroy();
    assert_eq!(machine.sh(CONFIGURATION), before);
}

pub fn nothing_locks_hl_out(machine: &Machine) {
    machine.refuses(&[
        (r#"user("ubuntu", #{ shell: "/usr/sbin/nologin" })"#, "would lock out ubuntu"),
        (r#"authorized_key("ubuntu", "command=\"true\" " + read_file("~/.ssh/id_ed25519.pub"))"#, "might lock out"),
        (r#"absent_packages(["openssh-server"])"#, "could lock hl out"),
    ]);
    // The stack makes an administrator, and from then on logs in as that. The home is one that an earlier user left.
    let admin = r#"host.user("ann", #{ groups: ["sudo"] });
        host.line("/etc/sudoers.d/ann", "ann ALL=(ALL) NOPASSWD: ALL", #{ keep: true });
        host.authorized_key("ann", read_file("~/.ssh/id_ed25519.pub") + read_file("bob.pub"));"#;
    machine.play(admin).hl("run").ok();
    let as_ann = Machine { login: format!("ann@{}", machine.address), address: machine.address.clone(), ..*machine };
    assert_eq!(as_ann.play(admin).changes("run"), [""; 0]);
    as_ann.destroy().says("stays: hl logs in with it").says("stays: hl logs in as that user");
    as_ann.play(r#"print(host.query("id -Gn ann; id -u ann; cut -d' ' -f3 ~ann/.ssh/authorized_keys").stdout);"#);
    as_ann.hl("plan").ok().says("ann sudo\n1500\nown\n\n");
}

pub fn what_is_in_use_or_was_there_stays(machine: &Machine) {
    machine.play(
        r#"host.group("busy");
        host.user("busy");
        host.user("eve", #{ comment: "Eve", groups: ["users"] });
        host.mount("/media/busy", #{ source: "tmpfs", type: "tmpfs" });
        host.mount("/opt/d/m", #{ source: "tmpfs", type: "tmpfs" });"#,
    );
    machine.hl("run").ok();
    machine.sh(
        "systemd-run --quiet --unit busy --service-type exec --uid busy --working-directory /media/busy sleep infinity",
    );
    machine.hl("destroy --yes").ok().says("stays: it is in use").says("stays: it has running processes");
    machine.sh("systemctl stop busy");
    machine.destroy().says("/home/busy stays");
    let left = "id -Gn eve; getent passwd eve busy | cut -d: -f5; getent group busy; grep -h -e /media/ -e /opt/ /etc/fstab /proc/mounts | cut -d' ' -f2";
    assert_eq!(machine.sh(left), "eve\nEve\n/opt/d/m");
}

pub fn a_mistyped_device_is_not_taken_for_what_is_mounted(machine: &Machine) {
    machine.play(r#"host.mount("/media/t", #{ source: "LABEL=typo" });"#).hl("run").code(1).says("cannot mount");
    machine.sh("mkdir /media/t && mount -t tmpfs by-hand /media/t");
    machine.hl("run").code(1).says("by-hand is mounted at /media/t, not LABEL=typo");
    assert_eq!(machine.sh("grep -c typo /etc/fstab; umount /media/t"), "0");
    machine.destroy();
}

pub fn a_half_made_user_is_finished(machine: &Machine) {
    // A file in the way stops the script between the account and its home.
    machine.sh("touch /opt/homes");
    machine.play(r#"host.user("half", #{ home: "/opt/homes/half" });"#).hl("run").code(1);
    machine.sh("id half && rm /opt/homes");
    machine.hl("run").ok();
    assert_eq!(machine.sh("cd /opt/homes; ls -A; stat -c %U half half/.profile"), "half\nhalf\nhalf");
    assert_eq!(machine.changes("run"), [""; 0]);
    machine.destroy();
}

pub fn a_mount_changes_its_source_only_for_one_that_works(machine: &Machine) {
    machine.sh(
        "for name in one two; do mkdir /opt/$name && touch /opt/$name/$name; done; mkdir /media/m; touch /media/m/own",
    );
    let run = |source: &str| {
        machine.play(&format!(r#"host.mount("/media/m", #{{ source: "/opt/{source}", options: "bind" }});"#)).hl("run")
    };
    let look = || machine.sh("ls /media/m; grep /media/m /etc/fstab; :");
    run("one").ok().says("the mount hides what was in /media/m");
    run("none").code(1).says("cannot mount /opt/none");
    assert_eq!(look(), "one\n/opt/one /media/m auto bind 0 0");
    run("two").ok();
    assert_eq!(look(), "two\n/opt/two /media/m auto bind 0 0");
    machine.sh("umount /media/m && mount -t tmpfs third /media/m");
    run("one").code(1).says("third is mounted at /media/m");
    machine.sh("umount /media/m && mount /media/m");
    machine.play(r#"host.mount("/media/m", #{ source: "UUID=typo" });"#).hl("run").code(1).says("no such device");
    assert_eq!(look(), "two\n/opt/two /media/m auto bind 0 0");
    machine.destroy();
    assert_eq!(look(), "own");
}
