# shellcheck shell=sh disable=SC2154 # the prelude sets real, absent and machine
# PATH DIGEST LIMIT: prints NUL-ended fields about PATH, then its content if that has another digest and
# at most LIMIT bytes.
hl_resolve "$1"
hl_identify
status='' digest='' shown=''
if [ ! -e "$real" ]; then
  kind=absent
else
  status=$(hl_stat '%s %a %u %g %U %G' '%z %Mp%Lp %u %g %Su %Sg' "$real") || exit 1
  if [ -d "$real" ]; then
    kind=directory
  elif [ -f "$real" ]; then
    kind=regular
    digest=$(hl_sha256 <"$real") || exit 1
    digest=${digest%% *}
    if [ "$digest" != "$2" ] && [ "${status%% *}" -le "$3" ]; then shown=yes; fi
  else
    kind=special
  fi
fi
printf '%s\0' "$kind" "$status" "$digest" "$machine" "$real" "$absent" "$shown"
[ -z "$shown" ] || cat "$real"
