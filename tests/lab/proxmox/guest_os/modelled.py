"""A guest's operating system, as far as the API can see it."""

import base64
import copy
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import NotModelled, Refusal
from ..model import networks, properties
from ..model.guest import Guest, boot_order
from ..model.internet import IMAGE_SIZE
from .drive import Files
from .first_boot import DHCP, FirstBoot

if TYPE_CHECKING:
    from ..model.cluster import Cluster

SECONDS_TO_AGENT = 8
SECONDS_TO_INSTALL = 14
SECONDS_TO_ADDRESS = 8
SECONDS_TO_SHUT_DOWN = 4


class AgentSilent(Exception):
    """No agent answers."""


@dataclass
class Disk:
    """What a guest has on its disks, which clones, snapshots and backups take with them."""

    image_slot: str | None = None
    has_agent: bool = False
    instance_id: str | None = None
    hostname: str = "ubuntu"
    addresses: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    real_copy: Path | None = None


class System:
    def __init__(self, cluster: "Cluster", guest: Guest) -> None:
        self.cluster, self.guest, self.clock = cluster, guest, cluster.clock
        self.disk = Disk()
        self.files: Files = {}
        self.boots = 0
        self.on_since: float | None = None
        self.agent_after = math.inf
        self.stuck = False

    def is_on(self) -> bool:
        return self.on_since is not None

    def uptime(self) -> float:
        return 0 if self.on_since is None else self.clock.now() - self.on_since

    def hostname(self) -> str:
        return self.disk.hostname if self.guest.is_vm else self.guest.name

    def copy_disk(self) -> Disk:
        return copy.deepcopy(self.disk)

    def replace_disk(self, disk: Disk) -> None:
        self.disk = copy.deepcopy(disk)

    def power_on(self, files: Files) -> None:
        self.on_since, self.files, self.agent_after = self.clock.now(), files, math.inf
        self.boots += 1
        self.stuck = self.guest.is_vm and not self.can_boot()
        if not self.stuck:
            self.boot()

    def can_boot(self) -> bool:
        config, slot = self.guest.config, self.disk.image_slot
        if slot is None or slot not in config or slot not in (boot_order(config) or [slot]):
            return False
        size = properties.parse_size(properties.parse_drive(config[slot])[1].get("size", "0"))
        # Growing the root file system writes to the serial console, and panics without one.
        return "serial0" in config or size <= IMAGE_SIZE

    def boot(self) -> None:
        disk = self.disk
        if disk.has_agent:
            self.agent_after = SECONDS_TO_AGENT
        if not self.files:
            return
        data = FirstBoot(self.files)
        disk.hostname = data.hostname() or disk.hostname
        if data.instance_id() == disk.instance_id:
            return
        disk.instance_id = data.instance_id()
        disk.addresses = data.addresses([n["macaddr"].lower() for n in self.guest.nics().values()])
        # Each first boot makes new host keys.
        disk.files["/etc/ssh/ssh_host_ed25519_key.pub"] = host_key()
        if data.installs_agent() and not disk.has_agent and self.addresses():
            disk.has_agent = True
            if data.starts_agent():
                self.agent_after = SECONDS_TO_AGENT + SECONDS_TO_INSTALL

    def shut_down(self, seconds: float) -> bool:
        """Asks the guest, and says whether it went off within the time."""
        if self.clock.wait(lambda: not self.is_on(), min(seconds, SECONDS_TO_SHUT_DOWN)):
            return True
        if seconds >= SECONDS_TO_SHUT_DOWN:
            self.cut_power()
        return not self.is_on()

    def cut_power(self) -> None:
        self.on_since = None
        self.clock.wake()

    def remove(self) -> None:
        self.cut_power()

    def addresses_of(self, nic: dict[str, str]) -> list[str]:
        wanted = self.disk.addresses.get(nic["macaddr"].lower(), [])
        if not self.guest.is_vm:
            wanted = [nic["ip"]] if nic.get("ip", "manual") != "manual" else []
        lease = networks.lease(self.cluster.leases, nic) if DHCP in wanted else None
        return [each for each in wanted if each != DHCP] + ([f"{lease}/24"] if lease else [])

    def addresses(self) -> list[str]:
        nics = self.guest.nics().values() if self.is_on() and not self.stuck else []
        return [each.partition("/")[0] for nic in nics for each in self.addresses_of(nic)]

    def ask_agent(self, command: str, arguments: dict[str, Any]) -> Any:
        if self.uptime() < self.agent_after:
            raise AgentSilent
        match command:
            case "ping":
                return {}
            case "get-host-name":
                return {"host-name": self.disk.hostname}
            case "get-osinfo":
                return {"id": "ubuntu", "name": "Ubuntu", "machine": "x86_64"}
            case "info":
                return {"version": "8.2.2", "supported_commands": []}
            case "network-get-interfaces":
                return self.interfaces()
        raise NotModelled(f"the agent's {command} in a guest that is not a real machine")

    def read_file(self, path: str) -> bytes:
        self.ask_agent("ping", {})
        files = self.disk.files | {"/etc/hostname": f"{self.disk.hostname}\n".encode()}
        if path not in files:
            reason = f"failed to open file '{path}' (mode: 'r'): No such file or directory"
            raise Refusal(f"Agent error: {reason}")
        return files[path]

    def write_file(self, path: str, content: bytes) -> None:
        self.ask_agent("ping", {})
        self.disk.files[path] = content

    def interfaces(self) -> list[dict[str, Any]]:
        """The first address that is not loopback is the wrong one, as on a Kubernetes node."""
        listed = [
            interface("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]),
            interface("docker0", "02:42:9c:11:22:33", ["172.17.0.1/16"]),
            {"name": "tunl0"},
        ]
        is_up = self.uptime() >= self.agent_after + SECONDS_TO_ADDRESS
        for index, nic in enumerate(self.guest.nics().values()):
            own = self.addresses_of(nic) if is_up else ["169.254.7.7/16"]
            if is_up and own and index == 0 and "." in own[0]:
                own.append(own[0].rpartition(".")[0] + ".250/32")
            own.append(f"fe80::be24:11ff:fe00:{index + 1}/64")
            listed.append(interface(f"eth{index}", nic["macaddr"].lower(), own))
        return [*listed, interface("cni0", "6a:1f:00:44:55:66", ["10.244.0.1/24"])]


def interface(name: str, mac: str, addresses: list[str]) -> dict[str, Any]:
    described = [
        {"ip-address": ip, "ip-address-type": "ipv6" if ":" in ip else "ipv4", "prefix": int(bits)}
        for ip, bits in (address.split("/") for address in addresses)
    ]
    return {"name": name, "hardware-address": mac, "ip-addresses": described}


def host_key() -> bytes:
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + os.urandom(32)
    return b"ssh-ed25519 " + base64.b64encode(blob) + b" root@guest\n"
