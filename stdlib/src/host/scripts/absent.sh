# shellcheck shell=sh
# PATH RECURSIVE: removes what is at PATH, whose parents are no links. It follows no link.
path=$1
if [ -L "$path" ] || [ ! -d "$path" ]; then exec rm -f "$path"; fi
if [ -z "$(ls -A "$path")" ]; then exec rmdir "$path"; fi
[ "$2" = true ] || hl_fail "it is a directory that is not empty, and \`recursive: true\` is not given"

# An empty variable in a playbook's path leads to these.
[ -n "${path%/*}" ] || hl_fail "hl does not empty a directory at the top of the file system"
case $(pwd -P)/ in "$path"/*) hl_fail "it holds the folder that hl works from" ;; esac
case $(cd -P "${HOME:-/}" 2>/dev/null && pwd)/ in "$path"/*) hl_fail "it holds the login's home folder" ;; esac
if [ -r /proc/mounts ]; then
  while read -r _ point _; do
    point=$(hl_unescape "$point")
    case $point/ in "$path"/*) hl_fail "a file system is mounted at $point" ;; esac
  done </proc/mounts
fi
rm -rf "$path"
