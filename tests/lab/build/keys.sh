# shellcheck shell=bash
# The lab's certificate authority, its apt signing key, and Multipass's SSH key.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
  -subj '/CN=hl lab CA' -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt

ssh-keygen -q -t rsa -b 2048 -N '' -C ubuntu@localhost -f multipass

GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
gpg --batch --passphrase '' --quick-generate-key 'hl lab' ed25519 sign never
gpg --armor --export >apt.asc
(umask 077 && gpg --batch --export-secret-keys >apt.key)
