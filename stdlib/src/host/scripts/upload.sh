# shellcheck shell=sh
# ROOT: defines the steps of an upload to that directory, whose calls follow. Each NAME begins with a dot.
root=${1%/}
stage=$root/.hl-upload
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT PIPE TERM
umask 022

# Unpacks stdin where nobody else can look.
unpack() {
  mkdir -p "$root/" && rm -rf "$stage" && mkdir -m 700 "$stage" && tar -xmof - -C "$stage"
}

# directory NAME MODE OWNER GROUP
directory() {
  mkdir -p "$root/${1#.}" && adjust "$@"
}

# adjust NAME MODE OWNER GROUP
adjust() {
  hl_set_attributes "$root/$1" "$2" "$3" "$4"
}

# put NUMBER NAME MODE OWNER GROUP
put() {
  hl_set_attributes "$stage/$1" "$3" "$4" "$5"
  mv -f "$stage/$1" "$root/$2"
}

# symlink NAME TARGET
symlink() {
  ln -sfn -- "$2" "$root/$1"
}

# discard NAME [KIND]: a directory only if it is empty, and nothing of another kind or now reached through a link.
discard() {
  parent=${1%/*}
  cd -P "$root/$parent" 2>/dev/null && [ "${PWD%/}" = "$root${parent#.}" ] || return 0
  set -- "./${1##*/}" "${2-}"
  if [ -L "$1" ]; then kind='link'; elif [ -f "$1" ]; then kind='file'; elif [ -d "$1" ]; then kind=directory; else return 0; fi
  [ "${2:-$kind}" = "$kind" ] || return 0
  if [ "$kind" = directory ]; then rmdir "$1" 2>/dev/null || :; else rm -f "$1"; fi
}
