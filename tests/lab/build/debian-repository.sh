# shellcheck shell=bash
# The machines' ordinary apt source.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

repository=www/mirror.lab.test/debian

update_suite "$MACHINE_SUITE"
download_with_dependencies "$repository" --reinstall "${MIRRORED_PACKAGES[@]}" \
  -o Dir::State::status="$CURRENT/debian/root/var/lib/dpkg/status"
for package in "$LAB_SOURCE"/packages/debian/*; do
  pack "debian/${package##*/}" 1.0-lab "$repository"
done
index_flat_repository "$repository"
