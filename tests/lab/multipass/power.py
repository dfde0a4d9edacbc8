"""`start`, `stop`, `restart` and `suspend`."""

import time
from argparse import Namespace

from machines import wait_for

from . import daemon, faults, instance, network, ssh, store
from .daemon import Reply
from .errors import ClientTimeout, DaemonError, several
from .instance import REACHABLE, Instance

DAEMON_TIMEOUT = 300
START_LATE = "Timed out waiting for instance to start."
PRIMARY = "primary"


def named(options: Namespace) -> list[str]:
    if options.all:
        return [name for name, each in instance.listed().items() if each.state != "Deleted"]
    return options.names or [PRIMARY]


def boot(target: Instance, timeout: int | None, reply: Reply) -> None:
    """Takes an instance from Starting or Restarting to Running, which is when SSH answers."""
    machine = target.machine
    machine.power_on(network.interfaces_of(target))
    machine.freeze(False)
    earliest = time.monotonic() + int(faults.take("slow-boot", target.name) or 0)

    def settled() -> bool:
        return not machine.is_on() or (time.monotonic() >= earliest and ssh.answers(target))

    if not (answered := wait_for(settled, timeout or DAEMON_TIMEOUT)):
        reply.send(ssh_timeout(target.name))
        answered = wait_for(settled, DAEMON_TIMEOUT)  # The instance boots on regardless.
    current = instance.listed().get(target.name)
    if current and current.recorded_state == target.recorded_state:  # Else it was stopped.
        target.update(recorded_state="Running" if answered else "Unknown")
    if not machine.is_on():
        raise several(f"{target.name}: instance stopped while starting")


def ssh_timeout(name: str) -> DaemonError:
    return several(f"{name}: timed out waiting for response")


def time_out_if_asked(name: str, reply: Reply, late: str) -> None:
    if faults.fires("client-timeout", name):
        reply.send(ClientTimeout(late))
    elif faults.fires("ssh-timeout", name):
        reply.send(ssh_timeout(name))


def renumber_if_asked(target: Instance) -> None:
    if not target.machine.is_on() and faults.fires("new-address", target.name):
        with store.locked():
            target.update(address=network.free_address())


def start_one(target: Instance, timeout: int | None = None) -> None:
    if target.state in REACHABLE:
        target.enter("Running")  # This also cancels a delayed shutdown.
        return
    if target.state == "Unknown":
        raise several(
            f"Instance '{target.name}' is already running, but in an unknown state.\n"
            "Try to stop it first."
        )
    if target.state in ("Suspending", "Unavailable"):
        raise several(f"Cannot start the instance '{target.name}' while {target.state.lower()}.")

    def work(reply: Reply) -> None:
        renumber_if_asked(target)
        target.enter("Starting")
        time_out_if_asked(target.name, reply, START_LATE)
        boot(target, timeout, reply)

    daemon.call(f"Starting {target.name}", work, timeout, START_LATE)


def start(options: Namespace) -> None:
    known, problems = instance.listed(), []
    for name in named(options):
        if name not in known:
            problems.append(f"Instance '{name}' does not exist.")
        elif known[name].state == "Deleted":
            problems.append(
                f"Instance '{name}' is deleted."
                " Use 'recover' to recover it or 'purge' to permanently delete it."
            )
    if problems:
        raise DaemonError("\n".join(["instance(s) missing", *problems]))
    for name in named(options):
        start_one(known[name], options.timeout)


def check_can_shut_down(target: Instance) -> None:
    if target.state == "Suspended":
        problem = f"Cannot shut down suspended instance {target.name}."
    elif target.state in ("Starting", "Restarting"):
        problem = f"Cannot shut down instance {target.name} while starting."
    elif target.state == "Suspending":
        problem = f"Cannot shut down instance {target.name} while suspending."
    else:
        return
    raise DaemonError(f"{problem}\nUse --force to power it off.")


def stop(options: Namespace) -> None:
    targets = instance.select(named(options))

    def work(_: Reply) -> None:
        for target in targets:
            if options.force:
                target.machine.cut_power()
            else:
                check_can_shut_down(target)
                target.machine.shut_down()
            target.enter("Stopped")

    daemon.call(f"Stopping {', '.join(named(options))}", work)


def check_running(targets: list[Instance]) -> None:
    for target in targets:
        if target.state not in REACHABLE:
            raise DaemonError(f'instance "{target.name}" is not running')


def restart(options: Namespace) -> None:
    targets = instance.select(named(options))
    check_running(targets)

    def work(reply: Reply) -> None:
        for target in targets:
            target.enter("Restarting")
            target.machine.shut_down()
            renumber_if_asked(target)
            boot(target, options.timeout, reply)

    late = "Timed out waiting for instance to restart."
    daemon.call(f"Restarting {', '.join(named(options))}", work, options.timeout, late)


def suspend(options: Namespace) -> None:
    for target in instance.select(named(options)):
        if target.state in REACHABLE:
            target.machine.freeze(True)
            target.enter("Suspended")
