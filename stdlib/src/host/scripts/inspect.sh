# shellcheck shell=sh disable=SC2154 # hl_identify sets machine
# PATH DIGEST LIMIT: prints NUL-ended fields about PATH, then its content if that has another digest and
# at most LIMIT bytes. With a LIMIT of 0 the content is not read at all.

# $real becomes PATH with its links followed, and $absent the topmost part of it that does not exist.
real=$1 rest='' top=''
if [ -L "$real" ]; then
  real=$(readlink -f "$real" && echo _) || hl_fail "$1 is a link that leads nowhere"
  real=${real%??}
fi
if [ -d "$real" ] && [ ! -x "$real" ]; then rest=/${real##*/} real=${real%/*}; fi
until [ -d "${real:=/}" ]; do
  rest=/${real##*/}$rest
  if [ -e "$real" ]; then top=''; else top=/${real##*/}; fi
  real=${real%/*}
done
# Such a path looks absent, and yet may name a file that exists as soon as its parents are made.
case $rest/ in */../*) hl_fail "it has .. after a directory that does not exist" ;; esac
cd -P "$real" || exit 1
real=${PWD%/}$rest absent=${top:+${PWD%/}$top}
: "${real:=/}"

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
    if [ "$3" -gt 0 ]; then
      digest=$(hl_sha256 <"$real") || exit 1
      digest=${digest%% *}
      if [ "$digest" != "$2" ] && [ "${status%% *}" -le "$3" ]; then shown=yes; fi
    fi
  else
    kind=special
  fi
fi
printf '%s\0' "$kind" "$status" "$digest" "$machine" "$real" "$absent" "$shown"
[ -z "$shown" ] || cat "$real"
