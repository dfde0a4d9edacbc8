#!/bin/sh
# Written by hl. Usage: start-patroni MEMBER... A new etcd calls itself 3.0 until all its members have met. Patroni asks
# only once, and would keep to an API that is not there, so it starts after that.
set -eu
tls=/etc/postgres-ha/tls

has_settled() {
  for member; do
    curl --silent --noproxy '*' --max-time 3 --cacert $tls/ca.crt --cert $tls/member.crt --key $tls/member.key \
      "https://$member:2379/version"
  done | grep -Eo '"etcdcluster":"[^"]*"' | awk '/"3\.0\.|not_decided/ { early = 1 } END { exit early || !NR }'
}

# A reload has nothing to do yet.
trap : HUP
until has_settled "$@"; do sleep 1; done
exec patroni /etc/postgres-ha/patroni.yml
