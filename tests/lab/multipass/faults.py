"""The switches that make the stand-in misbehave as the real thing can."""

from . import store

FILE = store.HOME / "faults.json"

SWITCHES = {
    "daemon-down": "the socket does not answer",
    "socket-denied": "no right to the socket",
    "unauthenticated": "the daemon does not know the client",
    "hang": "a call never returns; VALUE limits it to one command",
    "ssh-timeout": "launch or start gives up on SSH (exit 2); the instance boots on",
    "init-timeout": "launch gives up on cloud-init (exit 2); the instance boots on",
    "client-timeout": "launch or start runs out of --timeout (exit 5); the instance boots on",
    "index-unreachable": "launch cannot reach the image index; once unless --count",
    "disk-full": "launch finds no room for the image",
    "cloud-init-fails": "launch succeeds, but `cloud-init status` reports an error",
    "slow-prepare": "launch stays out of the listings for VALUE seconds",
    "slow-boot": "an instance stays Starting for VALUE seconds more",
    "ipv4-na": 'listings give ["N/A"]',
    "ipv4-empty": "listings give []",
    "stale-address": "listings put a dead address first: VALUE, or 10.77.0.254",
    "new-address": "the next start or restart renumbers the instance; once unless --count",
    "reused-address": "launch takes the address that was freed last; once unless --count",
    "state": "an instance is in state VALUE until a command changes its state",
    "dialect-1.17": "speak as 1.17-dev does",
    "noise": "the spinner prints more than a pipe holds",
    "driver": "local.driver is VALUE; under virtualbox no management address is listed",
}
ONCE_BY_DEFAULT = {"index-unreachable", "new-address", "reused-address"}
NEEDS_VALUE = {"slow-prepare", "slow-boot", "state", "driver"}


def key(switch: str, instance: str | None) -> str:
    assert switch in SWITCHES, switch
    return f"{switch} {instance}" if instance else switch


def turn_on(switch: str, instance: str | None, value: str, count: int | None) -> None:
    with store.locked("faults"):
        faults = store.read(FILE)
        faults[key(switch, instance)] = {"value": value, "count": count}
        store.write(FILE, faults)


def turn_off(switch: str | None, instance: str | None) -> None:
    """None stands for every switch, or every instance."""

    def matches(entry: str) -> bool:
        its_switch, _, its_instance = entry.partition(" ")
        return switch in (None, its_switch) and instance in (None, its_instance)

    with store.locked("faults"):
        faults = store.read(FILE)
        store.write(FILE, {entry: faults[entry] for entry in faults if not matches(entry)})


def find(faults: dict, switch: str, instance: str | None) -> str | None:
    return next((k for k in (key(switch, instance), key(switch, None)) if k in faults), None)


def entry_for(switch: str, instance: str) -> str | None:
    return find(store.read(FILE), switch, instance)


def peek(switch: str, instance: str | None = None) -> str | None:
    """The switch's value ("" if it has none), or None if it is off."""
    faults = store.read(FILE)
    entry = find(faults, switch, instance)
    return entry and faults[entry]["value"]


def take(switch: str, instance: str | None = None) -> str | None:
    """As peek, using up one of its count."""
    if peek(switch, instance) is None:
        return None
    with store.locked("faults"):
        faults = store.read(FILE)
        if not (entry := find(faults, switch, instance)):
            return None
        fault = faults[entry]
        if fault["count"] is not None:
            fault["count"] -= 1
            if fault["count"] == 0:
                del faults[entry]
            store.write(FILE, faults)
        return fault["value"]


def fires(switch: str, instance: str | None = None) -> bool:
    return take(switch, instance) is not None


def speaks_1_17() -> bool:
    return peek("dialect-1.17") is not None
