#!/bin/sh
# Written by hl. Starts this member of etcd. One that has no data joins the others if they are running already.
set -eu

others() {
  etcdctl --endpoints "$OTHERS" --cacert "$ETCD_TRUSTED_CA_FILE" --cert "$ETCD_CERT_FILE" --key "$ETCD_KEY_FILE" "$@"
}

if [ ! -d "$ETCD_DATA_DIR/member/wal" ] && others get quorum >/dev/null 2>&1; then
  # A line is: ID, status, name, peer URL, client URL.
  members=$(others member list)
  known=$(echo "$members" | grep -F ", $ETCD_INITIAL_ADVERTISE_PEER_URLS, ") || true
  case $known in
    *", https://"*", https://"*)
      # It has run before and lost its log, and etcd takes it back only as a new member.
      others member remove "${known%%,*}"
      known=
      ;;
  esac
  [ -n "$known" ] || others member add "$ETCD_NAME" --peer-urls "$ETCD_INITIAL_ADVERTISE_PEER_URLS"
  export ETCD_INITIAL_CLUSTER_STATE=existing
fi
exec etcd
