# shellcheck shell=bash disable=SC2034
# Paths and helpers that every script of the lab needs.

LAB_SOURCE=$(realpath "${BASH_SOURCE[0]%/*}/..")
HL_LAB_DIR=$(realpath -m "${HL_LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/hl-lab}")
export HL_LAB_DIR

BUILDS=$HL_LAB_DIR/builds       # one directory for each step and set of inputs
CURRENT=$HL_LAB_DIR/current     # a link for each step, to its build in use
DOWNLOADS=$HL_LAB_DIR/downloads # kept from one build to the next
STATE=$HL_LAB_DIR/state         # everything that `down` removes
NETNS=$STATE/netns

say() { echo "lab: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# wait_for SECONDS COMMAND...
wait_for() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

# Holds the lab's lock on descriptor 9 until this shell ends.
lock_lab() {
  mkdir -p "$HL_LAB_DIR"
  exec 9<"$HL_LAB_DIR"
  flock --nonblock 9 && return
  say "waiting for another call to finish with $HL_LAB_DIR"
  flock 9
}

# fingerprint INPUT...: an input that is a path within the lab's source stands for the
# names, modes and contents of its files; any other stands for itself.
fingerprint() (
  cd "$LAB_SOURCE" || exit
  local input
  for input; do
    echo "$input"
    [[ $input != /* && -e $input ]] || continue
    find "$input" \( -name __pycache__ -o -name .ruff_cache \) -prune \
      -o -type f -exec sha256sum {} + -perm -u+x -printf 'executable %p\n' \
      -o -type l -printf '%p -> %l\n' | LC_ALL=C sort
  done | sha256sum | cut -c1-12
)
