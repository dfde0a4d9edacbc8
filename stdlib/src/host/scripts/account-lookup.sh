# shellcheck shell=sh disable=SC2154 # hl_identify sets machine
PATH=$PATH:/usr/sbin:/sbin

# account DATABASE NAME_OR_NUMBER: prints the entry, if there is one.
account() {
  if [ -z "$2" ]; then
    :
  elif command -v getent >/dev/null; then
    getent "$1" "$2" || :
  elif [ -e "/etc/$1" ]; then
    awk -F: -v key="$2" '$1 == key || $3 == key { print; exit }' "/etc/$1"
  fi
}

# account_status USER GROUP HASH: prints NAME=VALUE lines. The password's hash stays on the host.
account_status() {
  hl_identify
  entry=$(account passwd "$1")
  primary=$(account group "$(printf '%s\n' "$entry" | cut -d: -f4)")
  printf '%s\n' "machine=$machine" "login=${SUDO_UID:-$(id -u)}" "user=$entry" "primary=${primary%%:*}" \
    "group=$(account group "$2")"
  [ -n "$3" ] || return 0
  [ -r /etc/shadow ] || hl_fail "cannot read /etc/shadow; a password needs root, or \`sudo: true\`"
  [ "$(awk -F: -v user="$1" '$1 == user { print $2 }' /etc/shadow)" != "$3" ] || echo password=same
}
