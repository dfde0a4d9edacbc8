# shellcheck shell=bash
# The lab's network namespace, which has no route out, and the mirror that serves it.

network_is_up() { mountpoint -q "$NETNS"; }

in_network() { nsenter --net="$NETNS" "$@"; }

# Also clears what a restart of the host, or an interrupted call, left.
create_lab() {
  remove_lab
  mkdir -p "$STATE"/{bin,certs,home,machines,multipass}
  create_lab_cgroup
  create_cgroup multipass
  touch "$NETNS"
  unshare --net="$NETNS" ip -batch "$LAB_SOURCE/network/links.ip"
  cp "$CURRENT/keys/ca.crt" "$STATE/certs"
  touch "$STATE/up"
}

lab_is_up() { [[ -e $STATE/up ]] && network_is_up && lab_cgroup_exists; }

remove_lab() {
  rm -f "$STATE/up"
  remove_lab_cgroup
  if network_is_up; then umount "$NETNS"; fi
  rm -rf --one-file-system "$STATE"
}

mirror_answers() { in_network bash -c ': </dev/tcp/10.77.0.1/443' 2>/dev/null; }

# It reads its content afresh for each request, so only new code or keys need a restart.
ensure_mirror() {
  local wanted
  wanted=$(fingerprint mirror "$(build_of keys)")
  [[ $(cat "$STATE/mirror.stamp" 2>/dev/null) == "$wanted" ]] && mirror_answers && return
  remove_cgroup mirror
  create_cgroup mirror
  (
    join_cgroup mirror
    cd /
    exec setsid --fork nsenter --net="$NETNS" /usr/bin/python3 -BEs "$LAB_SOURCE/mirror" "$CURRENT"
  ) </dev/null &>>"$STATE/mirror.log" 9<&-
  wait_for 20 mirror_answers || die "the mirror did not start; see $STATE/mirror.log"
  echo "$wanted" >"$STATE/mirror.stamp"
}
