"""`get` and `set`."""

from argparse import Namespace

from . import faults, instance, values
from .errors import DaemonError, UsageError
from .instance import Instance


def find(key: str) -> tuple[Instance, str]:
    match key.split("."):
        case ["local", name, "cpus" | "memory" | "disk" as setting]:
            target = instance.listed().get(name)
            if target is None or target.state == "Deleted":
                reason = "Instance is deleted" if target else "No such instance"
                raise DaemonError(
                    f"Cannot obtain instance settings; instance: {name}; reason: {reason}"
                )
            return target, setting
    raise UsageError(f"Unrecognized settings key: '{key}'")


def get(options: Namespace) -> None:
    if options.key == "local.driver":
        print(faults.peek("driver") or "qemu")
        return
    target, setting = find(options.key)
    value = getattr(target, setting)
    print(value if setting == "cpus" else values.format_size(value))


def put(options: Namespace) -> None:
    key, equals, text = options.assignment.partition("=")
    if not equals:
        raise UsageError("Bad key-value format.")
    target, setting = find(key)
    if target.state != "Stopped":
        raise DaemonError(
            f"Cannot update instance settings; instance: {target.name};"
            " reason: Instance must be stopped for modification"
        )

    def invalid(reason: str) -> DaemonError:
        return DaemonError(f"Invalid setting '{key}={text}': {reason}")

    if setting == "cpus" and not values.is_positive(text):
        raise invalid("Need a positive integer (in decimal format) of minimum 1")
    value = int(text) if setting == "cpus" else values.parse_size(text)
    if setting == "memory" and value < values.MINIMUM_MEMORY:
        raise invalid("Memory less than 128M minimum not allowed")
    if setting == "disk" and value < target.disk:
        raise invalid("Disk can only be expanded")
    target.update(**{setting: value})
