#!/bin/sh
# Written by hl. Usage: health MEMBERS. Fails, and says why, unless this member is ready for a failover.
set -eu
cd /

ask() { runuser -u postgres -- psql --no-psqlrc --no-align --tuples-only --command "$1" 2>/dev/null; }
patroni() { timeout 10 patronictl --config-file /etc/postgres-ha/patroni.yml "$@"; }

fail() {
  echo "$1" >&2
  for unit in postgres-ha-etcd postgres-ha; do
    journalctl --unit $unit --lines 4 --output cat --quiet | cut -c 1-300 >&2
  done
  exit 1
}

tls=/etc/postgres-ha/tls
etcdctl --endpoints https://127.0.0.1:2379 --cacert $tls/ca.crt --cert $tls/member.crt --key $tls/member.key \
  get quorum >/dev/null 2>&1 || fail "etcd has no quorum here; the members need each other's ports 2379 and 2380"

case $(ask 'SELECT pg_is_in_recovery()') in
  t)
    [ "$(ask 'SELECT status FROM pg_stat_wal_receiver')" = streaming ] || fail "this replica follows no primary"
    ;;
  f)
    replicas=$(ask "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'")
    [ "$replicas" -ge $(($1 - 1)) ] || fail "this primary has $replicas of $(($1 - 1)) replicas"
    patroni list | grep -q 'Sync Standby' || patroni show-config | grep -q 'synchronous_mode: false' ||
      fail "no replica is synchronous yet"
    ;;
  *) fail "PostgreSQL does not answer" ;;
esac
