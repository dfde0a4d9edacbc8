# shellcheck shell=bash
# Fetches Debian's packages for a build step, leaving the host's apt state alone.

# host_mirror LABEL
host_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sort -u | sed -n 1p
}

# apt_sources SUITE
apt_sources() {
  local entry='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]' main security
  main=$(host_mirror Debian)
  security=$(host_mirror Debian-Security)
  [[ -n $main ]] || die "the host's apt sources name no mirror of Debian"
  echo "$entry $main $1 main"
  [[ $1 != "$MACHINE_SUITE" || -z $security ]] || echo "$entry $security $1-security main"
}

# suite_apt SUITE ARGUMENT...
suite_apt() {
  local home=$DOWNLOADS/apt/$1
  shift
  apt-get -qq -o Dir::Etc::SourceList="$home/sources.list" -o Dir::Etc::SourceParts=/nonexistent \
    -o Dir::Etc::PreferencesParts="$home/empty" -o Dir::State::Lists="$home/lists" \
    -o Dir::State::status=/dev/null -o Dir::Cache="$home" -o APT::Sandbox::User=root \
    -o Acquire::Retries=3 -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false "$@"
}

# update_suite SUITE
update_suite() {
  mkdir -p "$DOWNLOADS/apt/$1"/{lists/partial,empty}
  apt_sources "$1" >"$DOWNLOADS/apt/$1/sources.list"
  suite_apt "$1" update --error-on=any
}

# download_with_dependencies DIRECTORY ARGUMENT...
download_with_dependencies() {
  local directory
  directory=$(realpath -m "$1")
  shift
  mkdir -p "$directory/partial"
  suite_apt "$MACHINE_SUITE" -o Dir::Cache::archives="$directory" \
    install -y --download-only --no-install-recommends "$@"
  rm -rf "$directory"/{partial,lock}
}

# unpack SUITE DIRECTORY PACKAGE...: the files of just those packages.
unpack() {
  local suite=$1 directory=$2 archives
  shift 2
  archives=$(mktemp -d scratch/archives.XXXXXX)
  (cd "$archives" && suite_apt "$suite" download "$@")
  extract_archives "$archives" "$directory"
}

# unpack_with_libraries DIRECTORY PACKAGE...: what they need too, apart from libc.
unpack_with_libraries() {
  local directory=$1 archives
  shift
  archives=$(mktemp -d scratch/archives.XXXXXX)
  download_with_dependencies "$archives" "$@"
  rm "$archives"/libc6_*.deb
  extract_archives "$archives" "$directory"
}

extract_archives() {
  local archive
  mkdir -p "$2"
  for archive in "$1"/*.deb; do dpkg-deb --extract "$archive" "$2"; done
  rm -rf "${2:?}/usr/share" "$2"/usr/lib/*/gconv
}
