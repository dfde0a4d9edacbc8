#!/bin/sh
# The cluster's backups, each as $BACKUPS/SET/TIME.tar.gz. A set is etcd, or one volume. Written for BusyBox.
#
#   etcd DIRECTORY               packs the snapshot and keys that are there
#   volumes DIRECTORY [SKIP...]  packs each NAMESPACE_CLAIM_VOLUME there whose NAMESPACE/CLAIM matches no SKIP
#   clean DAYS                   deletes what is older, but never a set's newest
#   metrics                      prints each set's count, and the time and size of its newest
#   serve                        serves those at :8080/metrics.txt, afresh every five minutes
set -eu
BACKUPS=${BACKUPS:-/backup}
ATTEMPTS=3

listing() { find "$1" -type f -exec stat -c '%n %s %y' {} + | sort; }

# Only what has a name that `pack` gives, since the share may hold other things.
archives() { find "$1" -maxdepth 1 -name '????????-??????.tar.gz' | sort; }

# pack SET DIRECTORY. Only an archive that reads back gets its name, and only root can read it.
pack() {
  mkdir -p "$BACKUPS/$1" || return
  archive=$BACKUPS/$1/$(date -u +%Y%m%d-%H%M%S).tar.gz
  # A database that is written while it is read comes out torn, so that calls for another try.
  for attempt in $(seq "$ATTEMPTS"); do
    before=$(listing "$2")
    packed=true
    (umask 077 && tar -czf "$archive.part" -C "$2" .) && tar -tzf "$archive.part" >/dev/null || packed=false
    [ "$(listing "$2")" != "$before" ] || break
    echo "$1 changed while it was read (attempt $attempt of $ATTEMPTS)" >&2
  done
  if ! $packed; then
    rm -f "$archive.part"
    echo "cannot back up $1" >&2
    return 1
  fi
  sync "$archive.part" && mv "$archive.part" "$archive" && echo "wrote $archive"
}

etcd() {
  [ -s "$1/snapshot.db" ] || { echo "there is no snapshot in $1" >&2 && exit 1; }
  pack etcd "$1"
}

# matches TEXT PATTERN...
matches() {
  text=$1
  shift
  for pattern; do
    # shellcheck disable=SC2254
    case $text in $pattern) return 0 ;; esac
  done
  return 1
}

# One volume's failure must not cost the others their backup.
volumes() {
  root=$1 failed=0
  shift
  [ -d "$root" ] || { echo "there is no $root: is this the storage's share?" >&2 && exit 1; }
  for volume in "$root"/*_*_*; do
    [ -d "$volume" ] || continue
    name=${volume##*/}
    if matches "$(echo "${name%_*}" | tr _ /)" "$@"; then
      echo "skipped $name"
    else
      pack "$name" "$volume" || failed=1
    fi
  done
  return $failed
}

sets() { find "$BACKUPS" -mindepth 1 -maxdepth 1 -type d \( -name etcd -o -name '*_*_*' \) | sort; }

clean() {
  sets | while read -r set; do
    find "$set" -maxdepth 1 -name '????????-??????.tar.gz.part' -mtime +1 -print -exec rm {} +
    archives "$set" | sed '$d' | while read -r archive; do
      find "$archive" -mmin "+$(($1 * 24 * 60))" -print -exec rm {} +
    done
  done
}

metrics() {
  sets | while read -r set; do
    newest=$(archives "$set" | tail -n 1)
    [ -n "$newest" ] || continue
    kind=volume
    [ "${set##*/}" != etcd ] || kind=etcd
    labels="{kind=\"$kind\",set=\"${set##*/}\"}"
    echo "backup_archives$labels $(archives "$set" | wc -l)"
    echo "backup_newest_bytes$labels $(stat -c %s "$newest")"
    echo "backup_newest_timestamp_seconds$labels $(stat -c %Y "$newest")"
  done | sort
}

serve() {
  trap 'exit 0' TERM
  mkdir -p /tmp/www
  httpd -p 8080 -h /tmp/www
  while :; do
    metrics >/tmp/metrics.txt
    mv /tmp/metrics.txt /tmp/www/
    sleep 300 &
    wait $!
  done
}

case ${1-} in
  etcd | volumes | clean | metrics | serve) "$@" ;;
  *) echo "usage: $0 etcd|volumes|clean|metrics|serve ..." >&2 && exit 2 ;;
esac
