# shellcheck shell=bash
# The stand-in for Proxmox, and the variables that point playbooks at it.

# Not by connecting, which would wake it.
proxmox_listens() { [[ -n $(in_network ss -Hltn 'sport = :8006') ]]; }

# Its state is in memory, so edited code takes effect only after `down`.
ensure_proxmox() {
  proxmox_listens && return
  local key=$STATE/home/.ssh/id_ed25519 # The example variable files name it.
  mkdir -p "$STATE/proxmox" "${key%/*}"
  [[ -e $key ]] || ssh-keygen -q -t ed25519 -N '' -C user@lab -f "$key"
  create_cgroup proxmox
  (
    join_cgroup proxmox
    cd /
    exec setsid --fork nsenter --net="$NETNS" "$LAB_SOURCE/bin/lab-proxmox" serve
  ) </dev/null &>>"$STATE/proxmox/log" 9<&-
  wait_for 20 proxmox_listens || die "the Proxmox stand-in did not start; see $STATE/proxmox/log"
}

export_proxmox() {
  local secret=5ec2e700-1ab0-4000-8000-0123456789ab setting name
  export LAB_PROXMOX_URL=https://192.168.1.2:8006 LAB_PROXMOX_TOKEN="hl@pve!lab=$secret"
  export LAB_PROXMOX_CA=$STATE/proxmox/tls/ca.crt LAB_PROXMOX_FINGERPRINT
  LAB_PROXMOX_FINGERPRINT=$(<"$STATE/proxmox/fingerprint")
  local defaults=(
    "HL_VAR_PROXMOX_URL=$LAB_PROXMOX_URL"
    "HL_VAR_PROXMOX_CA=$LAB_PROXMOX_CA"
    'HL_VAR_PROXMOX_TOKEN_ID=hl@pve!lab'
    "HL_SECRET_PROXMOX_TOKEN=$secret"
    HL_VAR_VM_SUBNET=192.168.30.0/24
    HL_VAR_METALLB_POOL=192.168.30.35-192.168.30.45
    # Nothing listens there: a machine cannot mount NFS.
    HL_VAR_NFS_SERVER=192.168.1.3
  )
  for setting in "${defaults[@]}"; do
    name=${setting%%=*}
    [[ -v $name ]] || export "${setting?}"
  done
}
