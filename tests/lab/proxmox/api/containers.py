"""What containers do not share with VMs."""

from typing import Any

from ..errors import Forbidden, Refusal
from ..front import formats, parameters
from ..front.routes import CONTAINER, NODE, Call, route
from ..model.guest import Guest
from ..model.tasks import Task
from . import configure, create, drives, options

CHECKS = {
    "net#": parameters.CONTAINER_NIC,
    "memory": formats.number(16),
    "start": formats.boolean,
    "features": formats.fields(
        dict.fromkeys(["nesting", "keyctl", "fuse", "mknod"], formats.switch)
        | {"mount": formats.text}
    ),
}
CREATION = "vmid! ostemplate! storage pool start password ssh-public-keys restore force unique"
SECONDS_TO_ADDRESS = 4


@route("POST", NODE + "/lxc", f"{CREATION} {options.NAMES['lxc']}", checks=CHECKS)
def create_container(call: Call) -> str:
    values = create.checked_options(call)
    if call.flag("restore"):
        return create.restore(call, call["ostemplate"], values)
    is_9 = call.cluster.profile.is_9
    if call.flag("unprivileged", is_9):
        values["unprivileged"] = "1"
    else:
        values.pop("unprivileged", None)
        if is_9:
            call.need("/", "Sys.Modify")
        if "features" in values and not call.is_root:
            reason = "changing feature flags for privileged container is only allowed for root@pam"
            raise Forbidden(reason)
    options.check_ssh_keys(call.get("ssh-public-keys", ""))
    drives.check_source(call, call["ostemplate"])
    if "rootfs" not in values:
        values["rootfs"] = f"{drives.storage_for_disks(call, call.get('storage', 'local')).name}:4"

    def fill(task: Task, guest: Guest) -> None:
        call.cluster.volume(call.node, call["ostemplate"])
        task.work_for(3)
        defaults = {"arch": "amd64", "ostype": "debian", "memory": "512", "swap": "512"}
        create.build(call, task, guest, defaults | {"hostname": guest.name} | values)

    return create.make(call, "create", fill)


@route(
    "PUT",
    CONTAINER + "/config",
    f"{options.NAMES['lxc']} delete revert digest",
    configure.ANY_CONFIG,
    CHECKS,
)
def update(call: Call) -> None:
    if "unprivileged" in call.parameters:
        raise Refusal("unable to modify read-only option: 'unprivileged'")
    configure.Update(call).run(None)


@route("GET", CONTAINER + "/interfaces", needs="VM.Audit")
def interfaces(call: Call) -> list[dict[str, Any]] | None:
    guest = call.guest()
    if not guest.is_running:
        return None
    listed = [{"name": "lo", "hwaddr": "00:00:00:00:00:00", "inet": "127.0.0.1/8"}]
    for nic in guest.nics().values():
        entry = {"name": nic["name"], "hwaddr": nic["hwaddr"].lower(), "inet6": "fe80::1/64"}
        is_up = nic.get("ip") != "dhcp" or guest.system.uptime() >= SECONDS_TO_ADDRESS
        addresses = guest.system.addresses_of(nic) if is_up else []
        listed.append(entry | ({"inet": addresses[0]} if addresses else {}))
    return listed
