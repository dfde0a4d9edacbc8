# shellcheck shell=sh
# FUNCTION POINT SOURCE TYPE MORE: calls one of the functions below. The TYPE of a bind mount is "bind".
PATH=$PATH:/usr/sbin:/sbin
point=$2 source=$3 type=$4 more=$5

# Sets $device to what the source stands for. Fails if it names a device that is not there.
resolve() {
  device=$source
  case $source in
    UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*)
      ! command -v findfs >/dev/null || device=$(findfs "$source" 2>/dev/null)
      ;;
    /dev/*) [ -e "$source" ] ;;
  esac
}

# Sets $mounted to same, perhaps, other or nothing, and the three $now_ variables, from the topmost mount.
compare() {
  mounted='' now_source='' now_type='' now_options=''
  # Not the point itself, where a share that is down would hang.
  real=$(cd -P "${point%/*}/" 2>/dev/null && pwd) || return 0
  real=${real%/}/${point##*/}
  while read -r device place kind options _; do
    case $place in *\\*) place=$(hl_unescape "$place") ;; esac
    [ "$place" != "$real" ] || [ "$kind" = autofs ] || now_source=$device now_type=$kind now_options=$options
  done </proc/mounts
  [ -n "$now_source" ] || return 0
  now_source=$(hl_unescape "$now_source")
  mounted=other
  # A container may be given a mount without its device.
  resolve || [ "$source" = "$now_source" ] || return 0
  # shellcheck disable=SC3013 # every shell has -ef
  if [ "$type" = bind ]; then
    [ ! "$source" -ef "$point" ] || mounted=same
  elif [ -b "$device" ] && [ "$now_type" != btrfs ]; then
    [ "$(readlink -f "$device")" != "$(readlink -f "$now_source")" ] || mounted=same
  elif [ "${device%/}" = "${now_source%/}" ] || [ "$type:$now_type" = tmpfs:tmpfs ]; then
    mounted=same
  else
    case $now_type in "$type"* | fuse*) mounted=perhaps ;; *) [ "$type" != auto ] || mounted=perhaps ;; esac
  fi
}

status() {
  compare
  absent='' path=$point
  while [ -z "$mounted" ] && [ -n "$path" ] && [ ! -e "$path" ]; do absent=$path path=${path%/*}; done
  [ -n "$mounted" ] || [ ! -L "$point" ] || hl_fail "$point is a link; name the directory that it leads to"
  printf '%s\n' "mounted=$mounted" "source=$now_source" "type=$now_type" "options=$now_options" "absent=$absent"
}

prepare() {
  umask 022 && mkdir -p "$point"
}

# Prints something if the mount hides files.
attach() {
  # A killed run may have got there first.
  compare
  [ "$mounted" != other ] || hl_fail "$now_source is mounted there"
  [ -z "$mounted" ] || return 0
  hidden=$(ls -A "$point" 2>/dev/null)
  if [ -e "$point" ]; then made=''; else made=$(status | sed -n 's/^absent=//p'); fi
  prepare || exit
  if [ "$type" = bind ]; then mount -o "$more" "$source" "$point"; else mount -t "$type" -o "$more" "$source" "$point"; fi >&2
  # With nofail, mount succeeds without the device.
  compare
  if [ -z "$mounted" ]; then
    remove_up_to "$made"
    hl_fail "nothing was mounted"
  fi
  [ -z "$hidden" ] || echo hidden
}

# If the new one fails, the old one comes back from fstab.
replace() {
  resolve || hl_fail "there is no such device"
  umount "$point" || exit
  (attach) && return
  mount "$point" >&2
  return 1
}

adjust() {
  mount -o "remount,$more" "$source" "$point" >&2
}

# Also takes back the flags that are no longer declared.
reset() {
  more=rw,dev,suid,exec,$more
  adjust
}

remove_up_to() {
  path=$point
  while [ -n "$1" ]; do
    case $path/ in "$1"/*) [ ! -d "$path" ] || rmdir "$path" 2>/dev/null || break ;; *) break ;; esac
    path=${path%/*}
  done
}

# MORE is the topmost directory that was made for it. Prints why, if it stays.
detach() {
  compare
  case $mounted in
    other) return 0 ;;
    same | perhaps)
      if ! said=$(LC_ALL=C umount "$point" 2>&1); then
        case $said in *busy*) echo "it is in use" && return ;; *) hl_fail "$said" ;; esac
      fi
      ;;
  esac
  remove_up_to "$more"
}

# systemd makes units of fstab.
announce() {
  [ ! -d /run/systemd/system ] || systemctl daemon-reload
}

"$1"
