# shellcheck shell=bash
# The application charts and their images, which apps/build makes.
# shellcheck source=build/prelude.sh
. "${0%/*}/prelude.sh"

[[ -x $LAB_SOURCE/apps/build ]] || exit 0

mkdir -p "$DOWNLOADS/apps"
PATH=$CURRENT/tools/conda/bin:$PATH LAB_CACHE=$DOWNLOADS/apps LAB_PARTS=$CURRENT/image-parts \
  "$LAB_SOURCE/apps/build" "$PWD/scratch"
[[ ! -d scratch/www ]] || mv scratch/www www
publish scratch
