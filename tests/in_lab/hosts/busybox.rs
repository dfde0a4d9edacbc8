//! The same resources on a host that is one static BusyBox: a chroot on the machine, which sshd puts a login in.

use super::debian::ANYWHERE;
use super::{Case, Machine};
use crate::support::program;

const BUILD: &str = r#"
    cd /box && mkdir -p etc/apk lib/apk/db dev proc run tmp root opt media "lib/modules/$(uname -r)" && chmod 755 bin/*
    for applet in $(bin/busybox --list); do [ -e bin/$applet ] || ln -s busybox bin/$applet; done
    mount --rbind /proc proc && mount --rbind /dev dev && mount --make-rslave proc && mount --make-rslave dev
    cp /lib/modules/*/modules.builtin lib/modules/*/
    echo root:x:0:0::/root:/bin/sh >etc/passwd && echo 'root:*:1::::::' >etc/shadow && chmod 600 etc/shadow
    printf 'root:x:0:\nusers:x:100:\n' >etc/group && echo 127.0.0.1 localhost >etc/hosts
    printf 'ID=alpine\nVERSION_ID=3.22.0\n' >etc/os-release
    chroot . apk add musl >/dev/null
    useradd --non-unique --uid 0 --no-create-home --home-dir /root --shell /bin/sh --password '*' box
    cp ~ubuntu/.ssh/authorized_keys /etc/ssh/box_keys
    printf 'Match User box\nChrootDirectory /box\nAuthorizedKeysFile /etc/ssh/box_keys\n' >>/etc/ssh/sshd_config
    systemctl restart ssh
"#;

const WITH_APK: [Case; 2] = [
    Case {
        declaration: r#"host.packages(["tool=1.2.*", "cmd:helper"], #{ hold: true });"#,
        look: "grep -v old /etc/apk/world | sort",
        right: "cmd:helper helper-bin=0.9-r1 musl tool=1.2.3-r0",
        drift: "apk add tool=2.0-r0",
        left: "cmd:helper helper-bin=0.9-r1 musl tool=1.2.3-r0",
    },
    Case {
        declaration: r#"host.absent_packages(["old"]);"#,
        look: "grep -c ^P:old /lib/apk/db/installed",
        right: "0",
        drift: "apk add old",
        left: "0",
    },
];

pub fn resources(machine: &Machine) {
    let Some(busybox) = program("busybox") else { return };
    machine.lab.site.write("apk", include_str!("apk"));
    for (name, source) in [("busybox", &*busybox.to_string_lossy()), ("apk", "apk")] {
        machine
            .lab
            .text(&format!("multipass exec a -n -- sudo sh -c 'mkdir -p /box/bin; cat >/box/bin/{name}' <{source}"));
    }
    machine.sh(BUILD);
    let host = Machine {
        login: format!("box@{}", machine.address),
        address: machine.address.clone(),
        root: "/box",
        ..*machine
    };
    host.sh("apk add old; echo 30000 50000 >/proc/sys/net/ipv4/ip_local_port_range");
    host.play(
        r#"let it = host.facts();
        print([it.os_family, it.package_manager, it.init, it.addresses.len(), host.query("which bash python3 useradd").stdout]);"#,
    );
    host.hl("plan").ok().says(r#"["alpine", "apk", "", 1, ""]"#);
    let cases = ANYWHERE.iter().chain(&WITH_APK).collect::<Vec<_>>();
    host.converge(&cases);
    host.remove(&cases);
    assert_eq!(
        host.sh("cut -d: -f1 /etc/passwd /etc/shadow; cat /etc/group; stat -c %a /etc/shadow"),
        "root\nroot\nroot:x:0:\nusers:x:100:\n600"
    );
    host.refuses(&[
        (r#"absent_packages(["musl"])"#, "another package needs it"),
        (r#"packages(["no-such"])"#, "apk cannot install"),
    ]);
    host.destroy();
}
