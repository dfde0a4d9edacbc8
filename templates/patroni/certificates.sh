#!/bin/sh
# Written by hl. Usage: SEED=... certificates check|issue NAME ADDRESS
#
# The members know each other by certificates. Each derives the same authority's key from SEED and signs its own
# certificate with it, so no key has to travel or be kept.
set -eu
verb=$1 name=$2 address=$3
tls=/etc/postgres-ha/tls
days=36500

umask 077
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A P-256 key in DER is these bytes around the 32 of its secret.
{
  printf '\060\061\002\001\001\004\040'
  printf %s "$SEED" | openssl dgst -sha256 -binary
  printf '\240\012\006\010\052\206\110\316\075\003\001\007'
} | openssl pkey -inform DER -out ca.key
openssl req -x509 -config /dev/null -key ca.key -subj /CN=postgres-ha -days $days -out ca.crt \
  -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign -addext subjectKeyIdentifier=hash

if [ "$verb" = check ]; then
  openssl verify -CAfile ca.crt -verify_ip "$address" $tls/member.crt
  openssl verify -CAfile $tls/ca.crt $tls/member.crt
  [ "$(openssl pkey -in $tls/member.key -pubout)" = "$(openssl x509 -in $tls/member.crt -noout -pubkey)" ]
  exit
fi

cat >extensions <<END
subjectAltName = IP:$address, DNS:$name.etcd.internal, IP:127.0.0.1
extendedKeyUsage = serverAuth, clientAuth
authorityKeyIdentifier = keyid
END
openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out member.key
openssl req -new -config /dev/null -key member.key -subj /CN=member |
  openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -days $days -extfile extensions -out member.crt

install -d -m 755 $tls
install -m 644 ca.crt $tls
install -m 600 -o postgres member.key $tls
install -m 644 member.crt $tls
