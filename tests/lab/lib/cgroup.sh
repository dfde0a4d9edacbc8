# shellcheck shell=bash
# The lab's own cgroup subtree, which holds and limits every process that it starts.
#
# $CGROUPS has a line for each hierarchy: its name under /sys/fs/cgroup ("." on cgroup v2),
# and the lab's directory in it. A GROUP below is a path beneath those directories.

CGROUPS=$STATE/cgroups
MEMORY_LIMIT=12G
TASK_LIMIT=8000

cgroup_is_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Differs between labs, so that two can be up at once.
cgroup_name() { echo "hl-lab-$(fingerprint "$HL_LAB_DIR")"; }

# cgroup_directory HIERARCHY
cgroup_directory() { awk -v name="$1" '$1 == name { print $2 }' "$CGROUPS"; }

lab_cgroup_exists() {
  local directory
  while read -r _ directory; do [[ -d $directory ]] || return; done <"$CGROUPS"
}

create_lab_cgroup() {
  if cgroup_is_v2; then create_lab_cgroup_v2; else create_lab_cgroup_v1; fi
}

# Beneath the caller's own cgroup in every hierarchy, so that the caller's limits still bind.
create_lab_cgroup_v1() {
  local name controllers path hierarchy rule devices
  name=$(cgroup_name)
  while IFS=: read -r _ controllers path; do
    hierarchy=${controllers#name=}
    hierarchy=${hierarchy:-unified}
    [[ -e /sys/fs/cgroup/$hierarchy/cgroup.procs ]] || continue
    echo "$hierarchy /sys/fs/cgroup/$hierarchy${path%/}/$name"
  done </proc/self/cgroup >"$CGROUPS"
  create_cgroup .
  echo "$MEMORY_LIMIT" >"$(cgroup_directory memory)/memory.limit_in_bytes"
  echo "$TASK_LIMIT" >"$(cgroup_directory pids)/pids.max"
  devices=$(cgroup_directory devices)
  forbidden_devices | while read -r rule; do echo "$rule rw" >"$devices/devices.deny"; done
}

# Disks, memory, I/O ports, the kernel's log, consoles, and the misc devices. Tun is spared
# because runc grants it to every container, and fails if a parent cgroup denies it.
forbidden_devices() {
  printf '%s\n' 'b *:*' 'c 1:1' 'c 1:4' 'c 1:11' 'c 4:*' 'c 5:1'
  awk '$2 != "tun" { print "c 10:" $1 }' /proc/misc
}

# On v2 a cgroup that holds processes, as the caller's does, cannot give controllers to its
# children, and device rules are BPF programs. So systemd makes a unit in the caller's slice.
create_lab_cgroup_v2() {
  local unit slice directory
  unit=$(cgroup_name).service
  slice=$(sed 's|/user@.*||' /proc/self/cgroup | grep -o '[^/]*\.slice' | tail -n 1) || slice=-.slice
  systemd-run --quiet --collect --unit="$unit" --slice="$slice" --service-type=exec \
    -p Delegate=yes -p MemoryMax="$MEMORY_LIMIT" -p TasksMax="$TASK_LIMIT" -p OOMPolicy=continue \
    -p DevicePolicy=closed -p DeviceAllow='/dev/net/tun rwm' -p DeviceAllow='char-pts rw' \
    -p DeviceAllow='char-* m' -p DeviceAllow='block-* m' sleep infinity
  directory=/sys/fs/cgroup$(systemctl show --value -p ControlGroup "$unit")
  [[ $directory == */"$unit" ]] || die "systemd made no cgroup for $unit"
  echo ". $directory" >"$CGROUPS"
  create_cgroup keeper
  systemctl show --value -p MainPID "$unit" >"$directory/keeper/cgroup.procs"
  sed -E 's/(\S+)/+\1/g' "$directory/cgroup.controllers" >"$directory/cgroup.subtree_control"
}

remove_lab_cgroup() {
  [[ -s $CGROUPS ]] || return 0
  remove_cgroup .
  if cgroup_is_v2; then systemctl stop "$(cgroup_name).service" 2>/dev/null || true; fi
}

# create_cgroup GROUP
create_cgroup() {
  local hierarchy directory setting
  while read -r hierarchy directory; do
    mkdir -p "$directory/$1"
    [[ $hierarchy == cpuset ]] || continue
    # A new v1 cpuset has no CPUs, and admits no process until it is given some.
    for setting in cpuset.cpus cpuset.mems; do
      cat "$directory/$1/../$setting" >"$directory/$1/$setting"
    done
  done <"$CGROUPS"
}

# join_cgroup GROUP: moves this shell.
join_cgroup() {
  local directory
  while read -r _ directory; do echo 0 >"$directory/$1/cgroup.procs"; done <"$CGROUPS"
}

# remove_cgroup GROUP: kills what is in it, which the lab alone can have put there.
remove_cgroup() {
  local directory
  while read -r _ directory; do
    directory=$(realpath -m "$directory/$1")
    wait_for 60 empty_and_remove "$directory" || die "cannot remove the cgroup $directory"
  done <"$CGROUPS"
}

empty_and_remove() {
  [[ -d $1 ]] || return 0
  {
    # A process of another PID namespace is listed as 0, which to kill means this process group.
    find "$1" -name cgroup.procs -exec cat {} + | grep -vx 0 | xargs --no-run-if-empty kill -KILL
    find "$1" -depth -type d -delete
  } 2>/dev/null
}
