# shellcheck shell=sh
# As packages-apt.sh, for dnf.

dnf_list() {
  packages=$(rpm -qa --qf '%{NAME}\t%{ARCH}\tii\t%{EVR}\t[%{PROVIDENAME}, ]\n') || exit
  # dnf 4 lists NAME-EPOCH:VERSION, and dnf 5 has TOML.
  held=$(sed -n -e 's/^\([^#!].*\)-[0-9]*:.*/\1/p' -e 's/^name *= *"\(.*\)"/\1/p' \
    /etc/dnf/plugins/versionlock.list /etc/dnf/versionlock.toml 2>/dev/null | tr '\n' ' ')
  printf '%s\n' "$packages" | awk -F '\t' -v OFS='\t' -v held=" $held" 'index(held, " " $1 " ") { $3 = "hi" } 1'
}

dnf_install() {
  recommends=$1 hold=$2
  shift 2
  for package; do
    shift
    case $package in *=*)
      [ -z "$hold" ] || dnf -q versionlock delete "${package%%=*}" >/dev/null 2>&1
      package=${package%%=*}-${package#*=}
      ;;
    esac
    set -- "$@" "$package"
  done
  dnf -y --refresh ${recommends:+"--setopt=install_weak_deps=$recommends"} install "$@"
}

dnf_hold() {
  for package; do
    dnf -q versionlock add "${package%%=*}" || hl_fail "dnf 4 holds packages with python3-dnf-plugin-versionlock"
  done
}

dnf_remove() {
  shift
  rpm --erase --allmatches "$@"
}
