# shellcheck shell=bash
# Flannel's manifest and images, and the web image for tests.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

cp -r "$LAB_SOURCE/www" www
cp -r "$LAB_SOURCE/images/stand-ins" scratch/images
cp -a "$CURRENT"/image-parts/{iptables,api-client}/. scratch/images/ghcr.io/flannel-io/flannel/*/rootfs
publish scratch
