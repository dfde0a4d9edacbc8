# shellcheck shell=sh
# MAC ADDRESS: brings that interface up and waits for its address. No other is touched, as SSH runs over one.
for link in /sys/class/net/*; do
  [ "$(cat "$link/address" 2>/dev/null)" != "$1" ] || break
  link=''
done
[ -n "$link" ] || hl_fail "the VM has no interface with the MAC address $1, and can only get one when it is launched"
netplan generate && networkctl reload && networkctl reconfigure "${link##*/}" || exit 1
for _ in $(seq 150); do
  ip -o -4 address | grep -qF " $2 " && exit
  sleep 0.2
done
hl_fail "the address $2 did not appear"
