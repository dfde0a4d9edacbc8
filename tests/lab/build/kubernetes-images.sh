# shellcheck shell=bash
# The images that kubeadm asks for, under the names and tags that it asks for.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

# assemble REFERENCE VERSION
assemble() {
  local repository=${1%:*} image=scratch/images/${1/://} name
  name=${repository##*/}
  mkdir -p "$image/rootfs"
  [[ ! -d $LAB_SOURCE/images/kubernetes/$name ]] ||
    cp -r "$LAB_SOURCE/images/kubernetes/$name/." "$image"
  case $name in
    coredns) install -D -t "$image/rootfs/usr/bin" "$CURRENT/tools/conda/bin/coredns" ;;
    etcd) install -D -t "$image/rootfs/usr/bin" "$CURRENT"/image-parts/etcd/usr/bin/etcd{,ctl,utl} ;;
    kube-*) install -D -t "$image/rootfs/usr/local/bin" "$CURRENT/kubernetes/$2/bin/$name" ;;&
    kube-proxy) cp -a "$CURRENT/image-parts/iptables/." "$image/rootfs" ;;
  esac
}

for version in "${KUBERNETES_VERSIONS[@]}"; do
  references=$(unshare --net "$CURRENT/kubernetes/$version/bin/kubeadm" config images list \
    --kubernetes-version "v$version")
  for reference in $references; do assemble "$reference" "$version"; done
done
# containerd's own default, for a configuration that names no pause image.
assemble registry.k8s.io/pause:3.10
publish scratch
