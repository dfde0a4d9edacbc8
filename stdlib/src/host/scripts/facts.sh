# shellcheck shell=sh
# Prints NAME=VALUE lines about the host.
(
  unset ID ID_LIKE VERSION_ID VERSION_CODENAME
  for file in /etc/os-release /usr/lib/os-release; do
    # shellcheck disable=SC1090 # the format is made to be read by a shell
    if [ -r "$file" ]; then . "$file" && break; fi
  done
  printf '%s\n' "os=${ID:-$(uname -s | tr '[:upper:]' '[:lower:]')}" "like=$ID_LIKE" "version=$VERSION_ID" \
    "codename=$VERSION_CODENAME"
)
kernel=$(uname -r)
printf '%s\n' "hostname=$(uname -n)" "kernel=$kernel" "machine=$(uname -m)" "packages=$(hl_package_manager)"
if [ -d /run/systemd/system ]; then echo init=systemd; elif [ -d /run/openrc ]; then echo init=openrc; fi

{
  echo "cpus=$(nproc || getconf _NPROCESSORS_ONLN)"
  echo "memory=$(awk '$1 == "MemTotal:" { print $2 }' /proc/meminfo || echo $(($(sysctl -n hw.memsize) / 1024)))"
  echo "addresses=$({ ip -o -4 addr && ip -o -6 addr; } | awk '/scope global/ { sub("/.*", "", $4); printf "%s ", $4 }')"
} 2>/dev/null

# Debian's flag, then Red Hat's test, then a kernel whose modules an upgrade has removed. A container has no kernel.
if [ -e /run/reboot-required ]; then
  echo reboot=yes
elif command -v needs-restarting >/dev/null; then
  case $(LC_ALL=C needs-restarting -r 2>/dev/null) in *"Reboot is required"*) echo reboot=yes ;; esac
elif [ -n "$(ls /lib/modules 2>/dev/null)" ] && [ ! -d "/lib/modules/$kernel" ]; then
  [ -e /run/systemd/container ] || [ -e /.dockerenv ] || echo reboot=yes
fi
