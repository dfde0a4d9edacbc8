# shellcheck shell=bash
# Makes packages and signed apt repositories in a build step.

# pack GROUP/NAME VERSION DIRECTORY: a package of packages/GROUP/NAME, laid over whatever
# the step has put in scratch/NAME.
pack() {
  local tree=scratch/${1#*/}
  mkdir -p "$tree" "$3"
  cp -r "$LAB_SOURCE/packages/$1/." "$tree"
  chmod -R u=rwX,go=rX,g-s "$tree"
  printf 'Version: %s\nArchitecture: amd64\nMaintainer: hl lab\n' "$2" >>"$tree/DEBIAN/control"
  # Uncompressed, since a machine's CPU time is scarcer than its disk.
  dpkg-deb -Znone --root-owner-group --build "$tree" "$3"
  rm -r "$tree"
}

# sign_release DIRECTORY INDEX [FIELD...]: INDEX is the Packages file, relative to DIRECTORY.
sign_release() {
  local directory=$1 index=$2 keyring
  shift 2
  {
    printf '%s\n' "$@" "Date: $(date -Ru)" 'SHA256:'
    echo " $(sha256sum <"$directory/$index" | cut -c1-64) $(stat -c %s "$directory/$index") $index"
  } >"$directory/Release"
  # Not in scratch/, whose path may be too long for the agent's socket.
  keyring=$(mktemp -d)
  gpg --homedir "$keyring" --batch --quiet --import "$CURRENT/keys/apt.key"
  gpg --homedir "$keyring" --batch --clearsign <"$directory/Release" >"$directory/InRelease"
  gpgconf --homedir "$keyring" --kill gpg-agent
  rm -rf "$keyring"
}

# index_flat_repository DIRECTORY
index_flat_repository() {
  (cd "$1" && dpkg-scanpackages --multiversion . >Packages)
  sign_release "$1" Packages
  cp "$CURRENT/keys/apt.asc" "$1/Release.key"
}
