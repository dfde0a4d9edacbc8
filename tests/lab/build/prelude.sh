# shellcheck shell=bash
# Begins every build step. A step writes into its working directory, where scratch/ is for
# what it does not keep. The mirror serves whatever any step leaves in www/HOST/.
set -euo pipefail

# shellcheck source=lib/common.sh
. "${BASH_SOURCE[0]%/*}/../lib/common.sh"
. "$LAB_SOURCE/settings.sh"
. "$LAB_SOURCE/lib/apt.sh"
. "$LAB_SOURCE/lib/repository.sh"

# conda_install DIRECTORY PACKAGE...
conda_install() {
  micromamba create --yes --quiet --override-channels -c conda-forge --prefix "$PWD/$1" "${@:2}"
}

# publish DIRECTORY: puts its images/ and charts/ in this step's registries.
publish() { /usr/bin/python3 -IB "$LAB_SOURCE/build/publish.py" "$1" www "$CURRENT"/image-parts/base/*; }
