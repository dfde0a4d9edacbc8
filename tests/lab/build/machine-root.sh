# shellcheck shell=bash
# The root file system that every machine starts from.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

# These would act on the host's kernel, devices or clock, or wake up to no purpose.
MASKED_UNITS=(
  apt-daily{,-upgrade}.timer {fstrim,e2scrub_all}.timer e2scrub_reap.service getty.target
  systemd-{binfmt,modules-load,pstore,random-seed,timesyncd,udevd,udev-trigger}.service
  systemd-udevd-{control,kernel}.socket systemd-journald-audit.socket
  proc-sys-fs-binfmt_misc.{automount,mount} sys-kernel-{config,debug,tracing}.mount
  sys-fs-fuse-connections.mount dev-hugepages.mount
)
# A machine cannot load modules; modprobe succeeds for those listed as built in.
BUILT_IN_MODULES=(br_netfilter bridge nf_conntrack overlay veth vxlan)

cp -a "$CURRENT/debian/root" root
rm -f root/etc/{hostname,resolv.conf,ssh/ssh_host_*} root/var/lib/dbus/machine-id \
  root/etc/apt/{sources.list.d/*,apt.conf.d/99mmdebstrap} root/usr/lib/sysctl.d/*
: >root/etc/machine-id
ln -s ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf

generator=$(chroot root realpath /lib/netplan/generate)
mv "root$generator" root/usr/lib/netplan/generate.real
ln -s /usr/local/lib/netplan-generate "root$generator"

tar -C "$LAB_SOURCE/machine/root" --owner=0 --group=0 --mode=u=rwX,go=rX,g-s -c . | tar -C root -x
install -D -m 644 "$CURRENT/keys/apt.asc" root/etc/apt/trusted.gpg.d/lab.asc
install -D -m 644 "$CURRENT/keys/ca.crt" root/usr/local/share/ca-certificates/lab.crt
chroot root env -i PATH=/usr/sbin:/usr/bin update-ca-certificates

chroot root systemctl enable systemd-networkd systemd-resolved
# The second would start beside the nfs-kernel-server stand-in, which runs Ganesha itself.
chroot root systemctl mask "${MASKED_UNITS[@]}" nfs-ganesha.service

modules=root/usr/lib/modules/$(uname -r)
mkdir -p "$modules"
printf 'kernel/%s.ko\n' "${BUILT_IN_MODULES[@]}" >"$modules/modules.builtin"
chroot root /usr/sbin/depmod
