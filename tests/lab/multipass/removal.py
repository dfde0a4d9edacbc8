"""`delete`, `recover` and `purge`."""

from argparse import Namespace

from . import daemon, faults, instance, network, power, snapshots, store
from .daemon import Reply
from .errors import UsageError
from .instance import Instance


def named(options: Namespace) -> list[str]:
    return options.names or list(instance.listed())


def destroy(target: Instance) -> None:
    target.machine.remove()
    faults.turn_off("state", target.name)
    with store.locked(), store.locked("records"):
        target.file.unlink(missing_ok=True)
        network.release(target.address)


def move_to_trash(target: Instance) -> None:
    if target.state == "Suspended":
        target.machine.cut_power()
    else:
        power.check_can_shut_down(target)
        target.machine.shut_down()
    target.enter("Deleted")


def delete(options: Namespace) -> None:
    """Checks every name before it deletes any."""
    wanted = [name.partition(".")[::2] for name in named(options)]
    found = instance.select((name for name, _ in wanted), allow_deleted=True)
    targets = {target.name: target for target in found}
    for name, snapshot in wanted:
        if snapshot:
            snapshots.check_exists(targets[name], snapshot)
            if not options.purge:
                raise UsageError("Snapshots can only be purged. Please use the `--purge` flag.")

    def work(_: Reply) -> None:
        for name, snapshot in wanted:
            if snapshot:
                snapshots.remove(targets[name], snapshot)
            elif options.purge:
                destroy(targets[name])
            else:
                move_to_trash(targets[name])

    daemon.call(None, work)


def recover(options: Namespace) -> None:
    for target in instance.select(named(options), allow_deleted=True):
        if target.state == "Deleted":
            target.machine.cut_power()
            target.enter("Stopped")


def purge(_: Namespace) -> None:
    for target in instance.listed().values():
        if target.state == "Deleted":
            destroy(target)
