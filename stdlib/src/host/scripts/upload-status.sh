# shellcheck shell=sh disable=SC2154 # the caller sets hl_path
# NAME...: prints three lists about these names in $hl_path, an empty line between them: the kind of each, the
# status of each file and directory, and the SHA-256 of each file.
[ -d "$hl_path" ] || return 0
(
  cd "$hl_path" || exit
  for name; do
    if [ -L "$name" ]; then
      printf 'link ' && readlink "$name"
    elif [ -d "$name" ]; then
      echo directory
    elif [ -f "$name" ]; then
      echo regular
    elif [ -e "$name" ]; then
      echo special
    else
      echo absent
    fi
  done
  if stat -c %s / >/dev/null 2>&1; then flag=-c format='%s %a %u %g %U %G'; else flag=-f format='%z %Mp%Lp %u %g %Su %Sg'; fi
  if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi
  echo
  for name; do
    if [ ! -L "$name" ] && { [ -f "$name" ] || [ -d "$name" ]; }; then printf '%s\0' "$name"; fi
  done | xargs -0 -r stat "$flag" "$format" || exit
  echo
  # shellcheck disable=SC2086 # a command and its options
  for name; do
    if [ ! -L "$name" ] && [ -f "$name" ]; then printf '%s\0' "$name"; fi
  done | xargs -0 -r $sum
) || exit
