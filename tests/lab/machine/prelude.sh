# shellcheck shell=bash disable=SC2034
# Begins each script that acts on one machine, whose name is the script's first argument.
#
# A machine is a directory:
#   root        a link to the root file system that it was launched from
#   disk/       all that it has written; disk/upper is laid over the root
#   interfaces  a line for each: BRIDGE MAC [ADDRESS/PREFIX [GATEWAY]]
#   volumes     if it has any, a line for each: DIRECTORY MOUNT_POINT
#   pid         the host's number for its first process, while that runs
set -euo pipefail

# shellcheck source=lib/common.sh
. "${BASH_SOURCE[0]%/*}/../lib/common.sh"
. "$LAB_SOURCE/lib/cgroup.sh"

NAME=$1
MACHINE=$STATE/machines/$NAME
MACHINE_CGROUP=machine-$NAME

# port_name MAC: the bridge's end of that interface.
port_name() { echo "v${1//:/}"; }
