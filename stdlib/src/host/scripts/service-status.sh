# shellcheck shell=sh disable=SC2154 # hl_identify sets machine
# UNIT FILE...: prints NAME=VALUE lines about the unit and the files that it watches.
unit=$1
shift
[ -d /run/systemd/system ] || hl_fail "the host does not run systemd"
systemctl show -p LoadState -p ActiveState -p UnitFileState -- "$unit" || exit 1
hl_identify
echo "Machine=$machine"
[ $# -gt 0 ] || exit 0

echo "Stamp=$(hl_stamp "$@")"
started=$(LC_ALL=C TZ=UTC systemctl show --value -p ActiveEnterTimestamp -- "$unit")
echo "Newer=$(TZ=UTC find -L "$@" -newermt "${started:-@0}" -printf yes -quit 2>/dev/null)"
