# shellcheck shell=bash
# The last step of `run`, in the lab's network and a private mount namespace: gives the
# command the lab's resolver, programs and environment, and becomes it.
set -euo pipefail

# shellcheck source=lib/common.sh
. "${0%/*}/common.sh"
. "$LAB_SOURCE/settings.sh"
. "$LAB_SOURCE/lib/proxmox.sh"
. "$LAB_SOURCE/lib/rancher.sh"

for file in resolv.conf nsswitch.conf; do
  mount --bind -o ro "$LAB_SOURCE/network/$file" "/etc/$file"
done

# Private to this call, since another may bring a different `hl`.
mount -t tmpfs -o mode=755 tmpfs "$STATE/bin"
ln -s "$HL_LAB_BINARY" "$STATE/bin/hl"
ln -s -t "$STATE/bin" "$LAB_SOURCE"/bin/* /usr/bin/curl "$CURRENT/tools/conda/bin/helm" \
  "$CURRENT/kubernetes/${KUBERNETES_VERSIONS[0]}/bin/kubectl"

unset "${!XDG_@}" "${!HELM_@}" KUBECONFIG KUBECACHEDIR SSH_AUTH_SOCK SSH_AGENT_PID \
  {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY

# Rust's tools would look for these in the new home.
export CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
export HOME=$STATE/home PATH=$STATE/bin:$PATH
export SSL_CERT_FILE=$STATE/certs/ca.crt CURL_CA_BUNDLE=$STATE/certs/ca.crt SSL_CERT_DIR=$STATE/certs
export HL_VAR_KUBERNETES=${HL_VAR_KUBERNETES:-${KUBERNETES_VERSIONS[0]}}
export_proxmox
export_rancher

command -v -- "$1" >/dev/null || { say "$1: command not found" && exit 127; }
exec -- "$@"
