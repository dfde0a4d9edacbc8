# shellcheck shell=bash
# Helm for the caller; CoreDNS and the CNI plugins for the machines.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

conda_install conda "kubernetes-helm=$HELM_VERSION" "cni-plugins=$CNI_PLUGINS_VERSION" coredns
