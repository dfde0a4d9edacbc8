# shellcheck shell=bash disable=SC2034
# What the lab holds. A change here rebuilds the steps that use it.

# Every version is mirrored; the first is the one that playbooks get.
read -ra KUBERNETES_VERSIONS <<<"${HL_LAB_KUBERNETES:-1.34.3}"
HELM_VERSION=3.19.0
CNI_PLUGINS_VERSION=1.3.0

MACHINE_SUITE=bookworm
ETCD_SUITE=trixie      # the first with etcd 3.5
CONTAINERD_SUITE=forky # the first with containerd 2

# Installed in every machine.
MACHINE_PACKAGES=(
  ca-certificates cloud-init curl dbus gpg gpg-agent iproute2 jq kmod netplan.io openssh-server
  procps sudo systemd systemd-resolved systemd-sysv tzdata
)

# On the machines' apt mirror, with their dependencies.
MIRRORED_PACKAGES=(
  apt-transport-https ca-certificates conntrack cron curl ethtool gnupg haproxy hello iptables jq
  libnfs-utils nfs-common nfs-ganesha nfs-ganesha-vfs postgresql postgresql-client
  qemu-guest-agent rsync socat tini tree
  etcd-client etcd-server patroni python3-etcd
  busybox createrepo-c dnf dnf-plugins-core rpm unattended-upgrades
)
