# shellcheck shell=bash
# A plain Debian system. It is slow to make, so the lab's changes are a step of their own.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

apt_sources "$MACHINE_SUITE" >scratch/sources.list
apt-config dump | sed -En '/^Acquire::(https?::Proxy|Check-)/Ip' >scratch/apt.conf
mmdebstrap --mode=root --variant=apt --aptopt=scratch/apt.conf --aptopt='Acquire::Retries "3"' \
  --dpkgopt=force-unsafe-io --include="${MACHINE_PACKAGES[*]}" \
  "$MACHINE_SUITE" root scratch/sources.list
