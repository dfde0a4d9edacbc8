//! Packages with Debian's builds of dnf and rpm, from a repository that is built here. It leaves the machine without apt.

use super::{Case, Machine};

const BUILD: &str = r#"
    apt-get -qq install --no-install-recommends createrepo-c dnf dnf-plugins-core rpm >/dev/null || exit
    mv /usr/bin/apt-get /usr/bin/apt-get.off
    build() {
        printf '%s\n' "Name: $1" "Version: $2" 'Release: 1' 'Summary: s' 'License: MIT' 'BuildArch: noarch' "$3" \
            %description d %files >/tmp/spec
        rpmbuild --quiet -bb --define '_rpmdir /opt/rpms' /tmp/spec || exit
    }
    build tool 1.2 'Epoch: 3'
    build tool 2.0 'Epoch: 3'
    build my_helper 1 'Provides: helper'
    build app 1 'Requires: my_helper'
    build old 1
    createrepo_c --quiet /opt/rpms
    mkdir -p /etc/yum.repos.d /etc/dnf/vars && echo 1 >/etc/dnf/vars/releasever
    printf '%s\n' '[local]' name=local baseurl=file:///opt/rpms gpgcheck=0 >/etc/yum.repos.d/local.repo
    mkdir /opt/plugins && cp /usr/lib/python3/dist-packages/dnf-plugins/versionlock.py /opt/plugins
    echo pluginpath=/opt/plugins >>/etc/dnf/dnf.conf
    dnf -qy install old
"#;

const CASES: [Case; 2] = [
    Case {
        declaration: r#"host.packages(["tool=1.*", "helper"], #{ hold: true }); host.packages(["app=1"]);"#,
        look: "rpm -qa tool my_helper app | sort; grep -o '^[a-z_]*-[0-9]:[0-9]' /etc/dnf/plugins/versionlock.list | sort",
        right: "app-1-1.noarch my_helper-1-1.noarch tool-1.2-1.noarch my_helper-0:1 tool-3:1",
        drift: "dnf -q versionlock clear && dnf -qy upgrade tool && dnf -q versionlock add tool",
        left: "app-1-1.noarch my_helper-1-1.noarch tool-1.2-1.noarch my_helper-0:1 tool-3:1",
    },
    Case {
        declaration: r#"host.absent_packages(["old"]);"#,
        look: "rpm -qa old | wc -l",
        right: "0",
        drift: "dnf -qy install old",
        left: "0",
    },
];

pub fn packages(machine: &Machine) {
    machine.sh(BUILD);
    let cases = CASES.each_ref();
    machine.converge(&cases);
    machine.remove(&cases);
    machine.refuses(&[
        (r#"absent_packages(["my_helper"])"#, "dnf cannot remove"),
        (r#"packages(["no-such"])"#, "dnf cannot install"),
    ]);
}
