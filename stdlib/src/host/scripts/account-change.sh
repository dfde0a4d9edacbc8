# shellcheck shell=sh
# FUNCTION ARGUMENT...: calls one of the functions at the end. An empty argument is one that is not declared.
[ "$(id -u)" = 0 ] || hl_fail "accounts need root, or \`sudo: true\`"
# Several files have to change together.
trap '' HUP PIPE

# field DATABASE NAME NUMBER
field() {
  account "$1" "$2" | cut -d: -f"$3"
}

if command -v useradd >/dev/null; then
  new_group() { groupadd ${2:+--gid "$2"} ${3:+--system} "$1"; }
  drop_group() { groupdel "$1"; }
  # To an sshd without PAM, the usual "!" locks the account against keys too.
  new_user() {
    useradd --password '*' --no-create-home --shell "$3" --comment "$4" --home-dir "$5" ${2:+--gid "$2"} \
      ${6:+--uid "$6"} ${7:+--system} "$1"
  }
  set_user() { usermod ${2:+--gid "$2"} ${3:+--shell "$3"} --comment "$4" "$1"; }
  set_password() { printf '%s:%s\n' "$1" "$2" | chpasswd --encrypted; }
  drop_user() { userdel "$1"; }
  add_member() { gpasswd --add "$1" "$2"; }
  drop_member() { gpasswd --delete "$1" "$2"; }
else
  # BusyBox can be built without adduser, and has no usermod at all, so the files are edited directly.
  # rewrite DATABASE NAME PROGRAM VALUE: PROGRAM runs on the entry of NAME, or on a new one.
  rewrite() {
    [ -e "/etc/$1" ] || return 0
    cp -p "/etc/$1" "/etc/.hl-$1" && hl_value=$4 awk -F: -v OFS=: -v name="$2" "
      function edit() { $3; if (\$0 != \"\") print }
      BEGIN { value = ENVIRON[\"hl_value\"] }
      \$1 == name { found = 1; edit(); next }
      { print }
      END { if (!found) { \$0 = \"\"; edit() } }" "/etc/$1" >"/etc/.hl-$1" && mv -f "/etc/.hl-$1" "/etc/$1" && return
    rm -f "/etc/.hl-$1"
    return 1
  }
  # shellcheck disable=SC2016 # for awk
  set_entry() { rewrite "$1" "$2" '$0 = value' "$3"; }
  set_field() { rewrite "$1" "$2" "if (\$0 != \"\") \$$3 = value" "$4"; }
  # free_id DATABASE WANTED SYSTEM
  free_id() {
    [ -z "$(account "$1" "$2")" ] || hl_fail "the number $2 is taken"
    if [ -n "$3" ]; then first=100; else first=1000; fi
    awk -F: -v id="${2:-$first}" '{ taken[$3] } END { while (id in taken) id++; print id }' "/etc/$1"
  }
  new_group() { number=$(free_id group "$2" "$3") && set_entry group "$1" "$1:x:$number:"; }
  drop_group() { set_entry group "$1" ''; }
  new_user() {
    id=$(free_id passwd "$6" "$7") || return
    if [ -z "$2" ]; then
      if [ -n "$(account group "$id")" ]; then new_group "$1" '' "$7"; else new_group "$1" "$id" "$7"; fi || return
    fi
    set_entry shadow "$1" "$1:*:$(($(date +%s) / 86400)):0:99999:7:::" &&
      set_entry passwd "$1" "$1:x:$id:$(field group "${2:-$1}" 3):$4:$5:$3"
  }
  set_user() {
    set_entry passwd "$1" "$(field passwd "$1" 1-3):$(field group "${2:-$(field passwd "$1" 4)}" 3):$4:$(
      field passwd "$1" 6
    ):${3:-$(field passwd "$1" 7)}"
  }
  set_password() { set_field shadow "$1" 2 "$2"; }
  drop_user() {
    cut -d: -f1,4 /etc/group | while IFS=: read -r group members; do
      case ,$members, in *",$1,"*) drop_member "$1" "$group" || exit ;; esac
    done && set_entry shadow "$1" '' && set_entry passwd "$1" ''
  }
  add_member() { members=$(field group "$2" 4) && set_field group "$2" 4 "${members:+$members,}$1"; }
  drop_member() { set_field group "$2" 4 "$(field group "$2" 4 | tr , '\n' | grep -Fxv "$1" | xargs | tr ' ' ,)"; }
fi

require_group() {
  [ -z "$1" ] || [ -n "$(account group "$1")" ] || hl_fail "there is no group $1; declare it first, with \`group\`"
}

require_shell() {
  [ -z "$1" ] || [ -x "$1" ] || hl_fail "there is no shell $1"
}

first_of() {
  for program; do [ ! -x "$program" ] || break; done
  echo "$program"
}

# make_home NAME SYSTEM: it is filled beside its place, so that a home that is there is whole.
make_home() {
  home=$(field passwd "$1" 6 | sed 's|/*$||')
  if [ "$home" = /nonexistent ] || [ -e "${home:-/}" ]; then return; fi
  draft=${home%/*}/.hl-home-$1
  (umask 022 && mkdir -p "${home%/*}/") && rm -rf "$draft" && mkdir -m 750 "$draft" || exit
  if [ -z "$2" ] && [ -d /etc/skel ]; then cp -RP /etc/skel/. "$draft" || exit; fi
  chown -Rh "$(field passwd "$1" 3-4)" "$draft" && mv "$draft" "$home" || exit
  ! command -v restorecon >/dev/null || restorecon -R "$home"
}

# add_user NAME GROUP SHELL COMMENT HASH HOME UID SYSTEM
add_user() {
  name=$1 group=$2 shell=$3 home=$6 uid=$7
  require_group "$group"
  require_shell "$shell"
  if [ -z "$group" ] && [ -n "$(account group "$name")" ]; then group=$name; fi
  if [ -n "$8" ]; then
    : "${home:=/nonexistent}" "${shell:=$(first_of /usr/sbin/nologin /sbin/nologin /bin/false)}"
  else
    : "${home:=/home/$name}" "${shell:=$(first_of /bin/bash /bin/sh)}"
  fi
  # The home that an earlier user of this name left would be of no use under another number.
  if [ -z "$uid" ] && [ -d "$home" ]; then
    uid=$(stat -L -c %u "$home")
    [ -z "$(account passwd "$uid")" ] || uid=''
  fi
  new_user "$name" "$group" "$shell" "$4" "$home" "$uid" "$8" || exit
  make_home "$name" "$8"
  [ -z "$5" ] || set_password "$name" "$5"
}

# change_user NAME GROUP SHELL COMMENT HASH
change_user() {
  require_group "$2"
  require_shell "$3"
  set_user "$1" "$2" "$3" "$4" && { [ -z "$5" ] || set_password "$1" "$5"; }
}

# finish_user, with the arguments of add_user: does what that had yet to do when it was cut short.
finish_user() {
  make_home "$1" "$8"
  change_user "$@"
}

# remove_user NAME OWN_GROUP: prints why, if it stays.
remove_user() {
  uid=$(field passwd "$1" 3) gid=$(field group "$1" 3)
  if [ -n "$uid" ]; then
    if grep -qs "^Uid:[[:space:]]*${uid}[[:space:]]" /proc/[0-9]*/status; then echo "it has running processes" && return; fi
    drop_user "$1" >&2 || exit
  fi
  if [ -n "$2" ]; then
    remove_group "$1" >/dev/null
  elif [ -n "$gid" ] && [ -z "$(account group "$1")" ]; then
    # userdel takes any group of the user's name along.
    new_group "$1" "$gid" ''
  fi
}

# add_group NAME GID SYSTEM
add_group() {
  new_group "$@"
}

# remove_group NAME: prints why, if it stays.
remove_group() {
  gid=$(field group "$1" 3)
  if [ -z "$gid" ]; then
    :
  elif [ -n "$(field group "$1" 4)" ] || cut -d: -f4 /etc/passwd | grep -qx "$gid"; then
    echo "it has members"
  else
    drop_group "$1" >&2
  fi
}

# join USER GROUP
join() {
  require_group "$2"
  add_member "$@"
}

# leave USER GROUP
leave() {
  drop_member "$@"
}

"$@"
