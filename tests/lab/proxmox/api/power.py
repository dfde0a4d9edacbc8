"""Starts and stops guests."""

from ..errors import Refusal
from ..front.routes import GUEST, Call, route
from ..guest_os import drive
from ..model import changes
from ..model.cluster import Cluster
from ..model.guest import Guest, disks
from ..model.tasks import Task

STATUS = GUEST + "/status"
NEEDS = "VM.PowerMgmt"
DEFAULT_TIMEOUT = 60


def power_on(cluster: Cluster, guest: Guest) -> None:
    if guest.is_template:
        raise Refusal("you can't start a vm if it's a template")
    if guest.is_running:
        raise Refusal(f"{guest.title} already running")
    changes.apply_pending(cluster, guest)
    files = drive.attached(cluster, guest)
    for _, volid, _ in disks(guest.config):
        cluster.volume(guest.node, volid)
    for nic in guest.nics().values():
        if "bridge" in nic and nic["bridge"] not in cluster.bridges[guest.node]:
            raise Refusal(f"bridge '{nic['bridge']}' does not exist")
    guest.system.power_on(files)


def start_in_task(call: Call, guest: Guest, after: float = 0) -> str:
    def work(task: Task) -> None:
        task.work_for(after)
        with call.config_lock(task):
            power_on(call.cluster, call.unlocked_guest())
            task.work_for(1)

    return call.start(guest.task_type("start"), work)


def check_running(guest: Guest) -> None:
    if not guest.is_running:
        raise Refusal(f"{guest.title} not running")


def shut_down(call: Call, task: Task) -> None:
    """Holds the guest's lock for as long as the guest takes."""
    guest, timeout = call.guest(), int(call.get("timeout", DEFAULT_TIMEOUT))
    ignores = guest.is_running and (
        guest.system.stuck or call.cluster.faults.fires("ignores-shutdown", vmid=guest.vmid)
    )
    with call.config_lock(task, seconds=timeout if ignores else 4):
        call.unlocked_guest()
        if ignores:
            task.work_for(timeout)
        if guest.is_running and (ignores or not guest.system.shut_down(timeout)):
            if not call.flag("forceStop"):
                failure = "VM quit/powerdown failed - got timeout"
                raise Refusal(failure if guest.is_vm else "container did not stop")
            task.log.append("VM quit/powerdown failed - terminating now with SIGTERM")
            guest.system.cut_power()
        changes.apply_pending(call.cluster, guest)


@route("POST", STATUS + "/start", "skiplock qemu:timeout", NEEDS)
def start(call: Call) -> str:
    guest = call.guest()
    if not guest.is_vm and guest.is_running:
        raise Refusal(f"{guest.title} already running")
    return start_in_task(call, guest)


@route("POST", STATUS + "/stop", "skiplock qemu:timeout qemu:keepActive overrule-shutdown", NEEDS)
def stop(call: Call) -> str:
    guest = call.guest()
    if not guest.is_vm:
        check_running(guest)

    def work(task: Task) -> None:
        if call.flag("overrule-shutdown"):
            overrule_shutdowns(call.cluster, guest)
        with call.config_lock(task):
            call.unlocked_guest().system.cut_power()
            changes.apply_pending(call.cluster, guest)

    return call.start(guest.task_type("stop"), work)


def overrule_shutdowns(cluster: Cluster, guest: Guest) -> None:
    wanted = guest.task_type("shutdown"), str(guest.vmid)
    others = [task for task in cluster.tasks.running() if (task.kind, task.subject) == wanted]
    for other in others:
        other.aborted = True
    cluster.clock.wake()
    cluster.clock.wait(lambda: all(other.exit_status for other in others))


@route("POST", STATUS + "/shutdown", "qemu:skiplock timeout qemu:keepActive forceStop", NEEDS)
def shutdown(call: Call) -> str:
    guest = call.guest()
    if not guest.is_vm:
        check_running(guest)
    return call.start(guest.task_type("shutdown"), lambda task: shut_down(call, task))


@route("POST", STATUS + "/reboot", "timeout", NEEDS)
def reboot(call: Call) -> str:
    guest = call.guest()
    check_running(guest)

    def work(task: Task) -> None:
        shut_down(call, task)
        if guest.is_vm:
            # Another service starts it, after this task has ended.
            start_in_task(call, guest, after=2)
        else:
            power_on(call.cluster, guest)

    return call.start(guest.task_type("reboot"), work)
