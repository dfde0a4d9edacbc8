# shellcheck shell=sh
# KIND PATH TEMPORARY MADE: removes a file or an empty directory, then its empty parents up to MADE.
# Prints why, if it stays.
kind=$1 path=$2 made=$4
[ -z "$3" ] || rm -f "$3"
if [ -L "$path" ] || { [ -e "$path" ] && ! test "$kind" "$path"; }; then
  echo "something else has taken its place"
  exit
elif [ -f "$path" ]; then
  rm -f "$path" || exit 1
elif [ -d "$path" ]; then
  if [ "$(ls -A "$path" && echo _)" != _ ]; then
    echo "it is not empty"
    exit
  fi
  rmdir "$path" || exit 1
fi
while [ -n "$made" ] && path=${path%/*}; do
  case $path/ in "$made"/*) [ ! -d "$path" ] || rmdir "$path" 2>/dev/null || break ;; *) break ;; esac
done
