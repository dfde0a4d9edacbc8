# shellcheck shell=sh
# RECOMMENDS HOLD PACKAGE...: installs the packages, each given as NAME or NAME=VERSION.
recommends=$1 hold=$2
shift 2
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=a LC_ALL=C
# If hl is killed, dpkg should finish rather than die of a closed pipe.
trap '' PIPE

# Automatic updates hold apt's locks now and then, and only some of its commands can wait for them.
patiently() {
  while :; do
    { said=$("$@" 2>&1 >&3); } 3>&1
    code=$?
    case $code:$said in
      0:*) break ;;
      *"Could not get lock"* | *"lock was locked"* | *"is locked by another"*) echo "apt is busy" && sleep 3 ;;
      *) break ;;
    esac
  done
  [ -z "$said" ] || printf '%s\n' "$said" >&2
  return "$code"
}

if [ -n "$(ls /var/lib/dpkg/updates)" ]; then patiently dpkg --force-confold --configure -a; fi
# One broken source need not matter; if it does, the install says so.
patiently apt-get -q update
patiently apt-get -q -y -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold \
  ${recommends:+-o "APT::Install-Recommends=$recommends"} ${hold:+--allow-change-held-packages} \
  --no-remove --allow-downgrades install "$@" </dev/null || exit

[ -n "$hold" ] || exit 0
for package; do patiently apt-mark hold "${package%%=*}" || exit; done
