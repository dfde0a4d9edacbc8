# shellcheck shell=sh disable=SC1091
# NOTE: prints NAME=VALUE lines about a node. NOTE is the file in which hl notes how far it got.
command -v dpkg >/dev/null || hl_fail "a node must run Debian or Ubuntu"
[ -w /etc ] || hl_fail "a node needs root: log in as root, or give the host sudo: true"
. /etc/os-release
read -r hostname </proc/sys/kernel/hostname
printf 'hostname=%s\nsystem=%s\ncodename=%s\n' "$hostname" "$ID" "$VERSION_CODENAME"
echo "architecture=$(dpkg --print-architecture)"

if [ -e "$1" ]; then read -r note <"$1" && printf 'note=%s\n' "$note"; fi
cd /etc/kubernetes 2>/dev/null || exit 0
for file in pki/ca.crt kubelet.conf manifests/*.yaml; do
  if [ -e "$file" ]; then echo used=yes; fi
done
if [ -e pki/ca.crt ]; then echo "ca=$(hl_sha256 <pki/ca.crt)"; fi
if [ -e manifests/kube-apiserver.yaml ]; then
  echo "api=$(curl --silent --insecure --noproxy '*' --max-time 3 https://127.0.0.1:6443/readyz | tail -n 1)"
fi
