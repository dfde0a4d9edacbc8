# shellcheck shell=bash
# Kubernetes's apt repositories, one for each minor version.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

for version in "${KUBERNETES_VERSIONS[@]}"; do
  repository=www/pkgs.k8s.io/core:/stable:/v${version%.*}/deb
  for program in kubeadm kubectl kubelet; do
    install -D -t "scratch/$program/usr/bin" "$CURRENT/kubernetes/$version/bin/$program"
    pack "kubernetes/$program" "$version-1.1" "$repository/amd64"
  done
  install -D -t scratch/kubernetes-cni/opt/cni/bin \
    "$CURRENT"/tools/conda/lib/cni/{bridge,host-local,loopback,portmap,ptp}
  pack kubernetes/kubernetes-cni "$CNI_PLUGINS_VERSION-1.1" "$repository/amd64"
  index_flat_repository "$repository"
done
