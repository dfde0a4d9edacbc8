# shellcheck shell=bash
# Kubernetes's own programs, in a directory for each version.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

for version in "${KUBERNETES_VERSIONS[@]}"; do
  conda_install "$version" kubernetes-{client,node,server}="$version"
done
