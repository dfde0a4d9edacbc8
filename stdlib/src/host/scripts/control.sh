# shellcheck shell=sh
# Deadlines and locks. The host keeps both itself, since they must hold after hl is gone.

hl_held=''

hl_lock_file() {
  if [ -w /run ]; then hl_lock=/run/hl-$1.lock; else hl_lock=/tmp/hl-$(id -u)-$1.lock; fi
}

hl_unless_busy() {
  hl_lock_file "$1"
  [ ! -e "$hl_lock" ] || flock -n 9 9<"$hl_lock" || exit 75
}

hl_take_lock() {
  command -v flock >/dev/null || return 0
  hl_lock_file "$1"
  while command exec 9>>"$hl_lock" && flock 9; do
    # Each holder removes the file, so the one waited for may no longer be the one that others find.
    # shellcheck disable=SC3013 # every shell has -ef
    if [ ! -e /proc/self/fd/9 ] || [ /proc/self/fd/9 -ef "$hl_lock" ]; then
      hl_held=$hl_lock
      # If hl is gone by now, the next write fails, and must not end this shell before it has removed the file.
      trap : PIPE
      return 0
    fi
  done
  return 1
}

# Ends this shell's process group after SECONDS, unless USR1 calls it off. `timeout` is missing on macOS, and
# elsewhere spares a command's children: all of them in BusyBox, and those that ignore TERM in GNU.
hl_watchdog() {
  trap '' TERM HUP
  trap '[ "$!" = "$hl_earlier" ] || kill -KILL "$!"; wait; exit' USR1
  sleep "$1" &
  wait "$!" || exit
  trap '' USR1
  kill -TERM -$$ && sleep 2 && kill -KILL -$$
}

# hl_supervise SECONDS COMMAND...: releases any lock afterwards. The command does not inherit it, so no daemon that
# it starts can keep it.
hl_supervise() {
  hl_stopped='' hl_earlier=$!
  trap 'hl_stopped=yes' TERM HUP PIPE
  hl_watchdog "$1" </dev/null >/dev/null 2>&1 9>&- &
  hl_guard=$!
  [ -z "$hl_stopped" ] && shift && "$@" 9>&-
  hl_code=$?
  [ -z "$hl_held" ] || rm -f "$hl_held"
  { kill -USR1 "$hl_guard" && wait "$hl_guard"; } 2>/dev/null
  exec 9>&-
  return "$hl_code"
}

# Passes stdin on, and swallows it once nobody listens. It returns at once, as a daemon may hold the pipe for ever.
hl_relay() {
  trap '' TERM HUP PIPE
  exec 4<&0
  { cat || exec cat >/dev/null; } <&4 2>/dev/null 3>&- &
}

# Runs COMMAND so that a lost connection does not kill it halfway, at its next line of output.
hl_sheltered() {
  { "$@" 2>&1 >&3 3>&- | hl_relay >&2; } 3>&1 | hl_relay
}
