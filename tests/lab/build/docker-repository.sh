# shellcheck shell=bash
# Docker's apt repository, with Debian's builds under Docker's package names.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

repository=www/download.docker.com/linux/debian
release=dists/$MACHINE_SUITE
pool=$release/pool/stable/amd64
index=stable/binary-amd64/Packages

# version_of PROGRAM
version_of() { "$1" --version | grep -Eo '[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p; }

update_suite "$MACHINE_SUITE"
update_suite "$CONTAINERD_SUITE"
unpack "$CONTAINERD_SUITE" scratch/debian containerd
unpack "$MACHINE_SUITE" scratch/debian runc docker.io
programs=scratch/debian/usr

install -D -t scratch/containerd.io/usr/bin \
  "$programs"/bin/{containerd,containerd-shim-runc-v2,ctr} "$programs/sbin/runc"
# Debian's build looks for CNI plugins here, and Docker's in /opt/cni/bin.
mkdir -p scratch/containerd.io/usr/lib
ln -s /opt/cni/bin scratch/containerd.io/usr/lib/cni
pack docker/containerd.io "$(version_of "$programs/bin/containerd")-1" "$repository/$pool"

docker_version=5:$(version_of "$programs/bin/docker")-1
install -D -t scratch/docker-ce-cli/usr/bin "$programs/bin/docker"
pack docker/docker-ce-cli "$docker_version" "$repository/$pool"
install -D -t scratch/docker-ce/usr/bin "$programs"/sbin/{dockerd,docker-proxy}
ln -s tini-static scratch/docker-ce/usr/bin/docker-init
pack docker/docker-ce "$docker_version" "$repository/$pool"

mkdir -p "$repository/$release/${index%/*}"
(cd "$repository" && dpkg-scanpackages "$pool" >"$release/$index")
sign_release "$repository/$release" "$index" \
  'Origin: Docker' "Suite: $MACHINE_SUITE" 'Components: stable' 'Architectures: amd64'
cp "$CURRENT/keys/apt.asc" "$repository/gpg"
