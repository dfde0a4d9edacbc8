# A privileged container gets a fresh /sys and /proc, through which it could change the host.
(.mounts[] | select(.type == "sysfs") | .options) |= . - ["rw"] + ["ro"]
| .linux.readonlyPaths += [
    "/proc/" + ("bus", "irq", "sysrq-trigger"),
    "/proc/sys/" + ("abi", "debug", "dev", "fs", "kernel", "user", "vm")
  ]
| .linux.maskedPaths += ["/proc/kcore", "/proc/sys/net/netfilter/nf_conntrack_max"]

# What a machine cannot grant: a negative OOM score, and the console.
| .process.oomScoreAdj |= ([. // 0, 0] | max)
| del(.linux.resources.devices[]? | select(.major == 5 and .minor == 1))
