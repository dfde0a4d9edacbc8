# shellcheck shell=sh disable=SC2154 # the caller sets name and hl_candidate
# Tries a source apart from the host's own lists, since one that is broken would fail every later update.
command -v apt-get >/dev/null || hl_fail "the host has no apt"
trial=$(mktemp -d) || exit
trap 'rm -rf "$trial"' EXIT
chmod 755 "$trial" && mkdir -p "$trial/alone" "$trial/all" "$trial/lists/partial" || exit
cp /etc/apt/sources.list.d/* "$trial/all" 2>/dev/null
cp "$hl_candidate" "$trial/all/$name.sources" && cp "$hl_candidate" "$trial/alone/$name.sources" || exit
set -- -qq -o "Dir::State::Lists=$trial/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
# apt refuses all sources if two give one repository different keys.
apt-get "$@" -o "Dir::Etc::SourceParts=$trial/all" indextargets >/dev/null &&
  apt-get "$@" -o "Dir::Etc::SourceParts=$trial/alone" -o Dir::Etc::SourceList=/dev/null \
    -o APT::Update::Error-Mode=any update
