# shellcheck shell=sh
# UNIT VERB...: applies each verb of systemctl to the unit, and shows its journal if one fails.
unit=$1
shift
case $(systemctl show -p LoadState -p NeedDaemonReload -- "$unit") in
  *=not-found* | *=yes*) systemctl daemon-reload || exit 1 ;;
esac
# A unit that has failed often is refused a start until this is done.
systemctl reset-failed -- "$unit" 2>/dev/null
for verb; do
  systemctl --quiet "$verb" -- "$unit" && continue
  journalctl --quiet --no-pager --output cat --lines 15 --unit "$unit" >&2
  exit 1
done
