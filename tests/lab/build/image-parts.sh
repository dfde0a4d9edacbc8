# shellcheck shell=bash
# Debian's programs for container images. Those in base/ lie under every image.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

update_suite "$MACHINE_SUITE"
update_suite "$ETCD_SUITE"

unpack "$MACHINE_SUITE" base/busybox busybox-static
for applet in $(base/busybox/bin/busybox --list); do
  [[ $applet == busybox ]] || ln -s busybox "base/busybox/bin/$applet"
done
install -d -m 1777 base/busybox/tmp

# conda-forge's Go programs name no library, yet need glibc's loader.
unpack "$MACHINE_SUITE" base/libc libc6

unpack_with_libraries iptables iptables
for name in ip{,6}tables{,-save,-restore}; do
  ln -s xtables-nft-multi "iptables/usr/sbin/$name"
done

unpack_with_libraries api-client curl jq
unpack "$ETCD_SUITE" etcd etcd-server etcd-client
