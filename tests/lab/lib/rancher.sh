# shellcheck shell=bash
# The stand-in for Rancher and Harvester. Until its first request it only listens.

rancher_listens() { [[ -S $STATE/rancher/control ]]; }

# It holds VMs and their data, so an edit to its code takes effect only after `down`.
ensure_rancher() {
  rancher_listens && return
  mkdir -p "$STATE/rancher"
  create_cgroup rancher
  (
    join_cgroup rancher
    cd /
    exec setsid --fork nsenter --net="$NETNS" /usr/bin/python3 -BEs "$LAB_SOURCE/rancher" \
      --lab "${KUBERNETES_VERSIONS[0]}"
  ) </dev/null &>>"$STATE/rancher.log" 9<&-
  wait_for 60 rancher_listens || die "the stand-in for Rancher did not start; see $STATE/rancher.log"
}

# The caller's own values win.
export_rancher() {
  local setting
  for setting in \
    HL_VAR_RANCHER_URL=https://rancher.lab.test \
    HL_VAR_RANCHER_ADDRESS=192.168.60.2 \
    HL_VAR_RANCHER_CA="$STATE/certs/ca.crt" \
    HL_VAR_HARVESTER_KUBECONFIG="$STATE/rancher/harvester-1.kubeconfig" \
    HL_VAR_HARVESTER_NAMESPACE=team-a \
    HL_VAR_HARVESTER_IMAGE=harvester-public/ubuntu \
    HL_VAR_HARVESTER_NETWORK=harvester-public/vlan100 \
    HL_SECRET_RANCHER_TOKEN=token-admin:k9w2xq7vtb5m4hzr8 \
    HL_SECRET_TEAM_TOKEN=token-team:p6dn3sg8lc2jf7wv5; do
    [[ -v ${setting%%=*} ]] || export "${setting?}"
  done
}
