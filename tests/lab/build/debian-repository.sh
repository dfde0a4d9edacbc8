# shellcheck shell=bash
# The machines' ordinary apt source.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

repository=www/mirror.lab.test/debian

update_suite "$MACHINE_SUITE"
download_with_dependencies "$repository" --reinstall "${MIRRORED_PACKAGES[@]}" \
  -o Dir::State::status="$CURRENT/debian/root/var/lib/dpkg/status"
pack debian/pollinate 4.33-lab "$repository"
# Debian's own libraries refuse to be installed beside a much older version.
pack debian/nfs-kernel-server 1:2.6.2-lab "$repository"
index_flat_repository "$repository"
