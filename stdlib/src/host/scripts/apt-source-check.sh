# shellcheck shell=sh disable=SC2154 # install.sh sets hl_candidate
# NAME SOURCE PATH: tries a source apart from the host's own lists, since one that is broken would fail every later
# update. PATH is where the candidate is to go, which is either the source or its key.
command -v apt-get >/dev/null || hl_fail "the host has no apt"
trial=$(mktemp -d) || exit
trap 'rm -rf "$trial"' EXIT
umask 022 && chmod 755 "$trial" && mkdir -p "$trial/alone" "$trial/all" "$trial/lists/partial" || exit
cp /etc/apt/sources.list.d/* "$trial/all" 2>/dev/null
cat >"$trial/all/$1.sources" <<END
$2
END
cp "$hl_candidate" "$trial/${3##*/}" && sed "s|$3|$trial/${3##*/}|" "$trial/all/$1.sources" >"$trial/alone/$1.sources" || exit
set -- -qq -o "Dir::State::Lists=$trial/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
# apt refuses all sources if two give one repository different keys.
apt-get "$@" -o "Dir::Etc::SourceParts=$trial/all" indextargets >/dev/null &&
  apt-get "$@" -o "Dir::Etc::SourceParts=$trial/alone" -o Dir::Etc::SourceList=/dev/null \
    -o APT::Update::Error-Mode=any update
