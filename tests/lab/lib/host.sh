# shellcheck shell=bash
# What the lab needs of the host.

HOST_PACKAGES=(
  ca-certificates curl debian-archive-keyring dpkg-dev gpg gpg-agent iproute2 jq mmdebstrap
  openssh-client openssl postgresql-client python3 python3-yaml
)

require_root() { ((EUID == 0)) || die "cannot run here: it needs root, for namespaces and cgroups"; }

# Changes nothing, so that an unsuitable host is left as it was.
check_host() {
  require_root
  [[ $(uname -m) == x86_64 ]] || die "cannot run here: it needs x86_64, and this is $(uname -m)"
  check_distribution
  unshare --net --mount true 2>/dev/null || die "cannot run here: namespaces are not permitted"
  [[ -d /proc/sys/net/bridge ]] || die "cannot run here: run 'modprobe br_netfilter' first"
  [[ -w /sys/fs/cgroup/cgroup.procs || -w /sys/fs/cgroup/unified/cgroup.procs ]] ||
    die "cannot run here: it needs writable cgroups, v2 or hybrid v1"
  if cgroup_is_v2 && [[ ! -d /run/systemd/system ]]; then
    die "cannot run here: with cgroup v2 it needs systemd, to delegate controllers"
  fi
  check_lab_directory
}

check_distribution() {
  local release
  # shellcheck disable=SC1091
  release=$(. /etc/os-release && echo "$ID ${VERSION_ID:-}")
  [[ $release == debian\ 1[23] ]] ||
    die "cannot run here: it needs Debian 12 or 13, and this is $release"
}

check_lab_directory() {
  local existing=$HL_LAB_DIR
  [[ $HL_LAB_DIR != *[,:[:space:]]* ]] ||
    die "cannot run here: HL_LAB_DIR goes into mount options, so no comma, colon or space"
  until [[ -e $existing ]]; do existing=$(dirname "$existing"); done
  [[ $(stat -f -c %T "$existing") != overlayfs ]] ||
    die "cannot run here: $HL_LAB_DIR is on an overlay; set HL_LAB_DIR to a real file system"
  [[ -d $BUILDS ]] || command -v micromamba >/dev/null ||
    die "cannot run here: micromamba is not on PATH"
  # `down` deletes beneath it, so it must not be a directory that holds something else.
  [[ -d $BUILDS || -z $(ls -A "$HL_LAB_DIR" 2>/dev/null) ]] ||
    die "cannot run here: $HL_LAB_DIR is neither empty nor a lab"
}

install_host_packages() {
  local package missing=()
  for package in "${HOST_PACKAGES[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  # The lab learns Debian's mirror from the host's package lists, so it needs those too.
  if ((${#missing[@]} > 0)) || [[ -z $(apt-get indextargets 'Origin: Debian') ]]; then
    apt-get -qq update >&2
  fi
  ((${#missing[@]} > 0)) || return 0
  say "installing ${missing[*]}"
  DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y \
    --no-install-recommends "${missing[@]}" >/dev/null
}
