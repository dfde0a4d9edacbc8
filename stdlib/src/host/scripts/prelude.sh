# shellcheck shell=sh
# Functions for hl's own scripts. They keep to what GNU, BusyBox and the BSDs share.

hl_fail() {
  printf '%s\n' "$*" >&2
  exit 1
}

# The SHA-256 of stdin, followed by a space and more.
hl_sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi
}

# Sets $machine to an identifier that is the same by whatever name the machine is reached.
hl_identify() {
  machine=''
  [ ! -r /etc/machine-id ] || read -r machine </etc/machine-id
  : "${machine:=$(uname -n)}"
}

# hl_stat GNU_FORMAT BSD_FORMAT PATH
hl_stat() {
  stat -L -c "$1" "$3" 2>/dev/null || stat -L -f "$2" "$3"
}

# Sets $real to PATH with its links followed, and $absent to the topmost part of it that does not exist.
hl_resolve() {
  real=$1 absent='' hl_rest=''
  if [ -L "$real" ]; then
    real=$(readlink -f "$real" && echo _) || hl_fail "$1 is a link that leads nowhere"
    real=${real%??}
  fi
  until [ -d "${real:=/}" ]; do
    hl_rest=/${real##*/}$hl_rest
    if [ -e "$real" ]; then hl_top=''; else hl_top=/${real##*/}; fi
    real=${real%/*}
  done
  hl_here=$PWD
  cd -P "$real" || exit 1
  real=${PWD%/}$hl_rest
  if [ -n "$hl_rest" ] && [ -n "$hl_top" ]; then absent=${PWD%/}$hl_top; fi
  : "${real:=/}" "$absent"
  cd "$hl_here" || exit 1
}

# hl_set_attributes PATH MODE OWNER GROUP, leaving what is empty. The owner goes first, as it clears setuid.
hl_set_attributes() {
  [ -z "$3" ] || chown -- "$3" "$1" || exit 1
  [ -z "$4" ] || chgrp -- "$4" "$1" || exit 1
  [ -z "$2" ] || chmod "$2" "$1" || exit 1
}

hl_lock_file() {
  if [ -w /run ]; then hl_lock=/run/hl-$1.lock; else hl_lock=/tmp/hl-$1.lock; fi
}

# hl_exclusively LOCK SCRIPT. The script does not inherit the lock, so a daemon that it starts cannot keep it.
hl_exclusively() {
  hl_lock_file "$1"
  if command -v flock >/dev/null; then
    exec 9>>"$hl_lock"
    trap 'rm -f "$hl_lock"' EXIT
    flock 9 || exit 1
  fi
  hl_script=$2
  set --
  (eval "$hl_script") 9>&-
}

hl_unless_busy() {
  hl_lock_file "$1"
  [ ! -e "$hl_lock" ] || flock -n 9 9<"$hl_lock" || exit 75
}

# A line that changes whenever one of the files is written, even back to what it held before.
hl_stamp() {
  for hl_file; do
    if [ -d "$hl_file" ]; then
      find "$hl_file/" -type f -exec stat -c '%n %y %s' {} + | sort
    elif [ -e "$hl_file" ]; then
      hl_stat %y %Fm "$hl_file"
      cat "$hl_file"
    fi
    echo
  done | hl_sha256
}
