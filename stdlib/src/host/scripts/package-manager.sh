# shellcheck shell=sh
PATH=$PATH:/usr/sbin:/sbin

# Prints the one that the system was installed with. Each is also packaged for the others' systems.
hl_package_manager() {
  if [ -s /var/lib/dpkg/status ] && command -v apt-get >/dev/null; then
    echo apt
  elif [ -s /lib/apk/db/installed ] && command -v apk >/dev/null; then
    echo apk
  elif command -v dnf >/dev/null; then
    echo dnf
  fi
}
