"""A VM that is one of the lab's machines."""

import base64
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from machines import CloudInit, Interface, Machine
from machines.agent import AgentError

from ..errors import NotModelled, Refusal
from ..guest_os.modelled import AgentSilent, Disk, System
from ..model import networks
from ..model.cluster import Cluster
from ..model.guest import Guest
from . import HOME

# A bridge with no address, for a VLAN that nothing routes.
NOWHERE = "nowhere"
READ_LIMIT = 16 << 20


class RealSystem(System):
    """One that cannot boot stays a model: it is on, and does nothing."""

    def __init__(self, cluster: Cluster, guest: Guest) -> None:
        super().__init__(cluster, guest)
        self.machine = Machine(f"pve-{guest.vmid}")

    def is_on(self) -> bool:
        return super().is_on() and (self.stuck or self.machine.is_on())

    def boot(self) -> None:
        if self.disk.has_agent:
            self.on_since = None
            raise NotModelled("a real machine whose image has the agent")
        if not self.machine.directory.exists():
            self.machine.create()
            if self.disk.real_copy:
                self.copy(self.disk.real_copy, self.machine.disk)
        files = [self.files.get(name.replace("_", "-")) for name in CloudInit._fields]
        self.machine.seed(CloudInit(*files) if self.files else None)
        if self.guest.has_agent_port:
            self.machine.add_agent_port()
        nics = enumerate(self.guest.nics().values())
        self.machine.power_on([self.interface(nic, index == 0) for index, nic in nics])

    def interface(self, nic: dict[str, str], is_first: bool) -> Interface:
        network = networks.network_of(nic)
        plain = Interface(network.link if network else NOWHERE, nic["macaddr"].lower())
        # With no network-config, cloud-init falls back on DHCP for the first interface.
        falls_back = is_first and self.files and "network-config" not in self.files
        if network and falls_back and (lease := networks.lease(self.cluster.leases, nic)):
            return plain._replace(address=f"{lease}/24", gateway=f"{network.dhcp_prefix}.1")
        return plain

    def copy(self, source: Path, target: Path) -> None:
        with self.clock.released():
            # A running guest may delete a file under it, which a real snapshot would survive too.
            subprocess.run(["cp", "--archive", "--no-target-directory", source, target])

    def copy_disk(self) -> Disk:
        if not self.machine.disk.exists():
            return replace(self.disk)
        target = Path(tempfile.mkdtemp(prefix="disk.", dir=HOME))
        self.copy(self.machine.disk, target)
        return replace(self.disk, real_copy=target)

    def replace_disk(self, disk: Disk) -> None:
        self.remove()
        super().replace_disk(disk)

    def shut_down(self, seconds: float) -> bool:
        """A real guest takes real time, whatever the scale of the server's clock."""
        with self.clock.released():
            self.machine.shut_down()
        super().cut_power()
        return True

    def cut_power(self) -> None:
        with self.clock.released():
            self.machine.cut_power()
        super().cut_power()

    def remove(self) -> None:
        with self.clock.released():
            self.machine.remove()
        super().cut_power()

    def hostname(self) -> str:
        file = self.machine.files / "etc/hostname"
        return file.read_text().strip() if file.is_file() else super().hostname()

    def addresses(self) -> list[str]:
        return self.machine.addresses()

    def ask_agent(self, command: str, arguments: dict[str, Any]) -> Any:
        try:
            with self.clock.released():
                return self.machine.ask_agent(f"guest-{command}", arguments)
        except OSError as error:
            raise AgentSilent from error
        except AgentError as error:
            raise Refusal(f"Agent error: {error}") from error

    def use_file(self, path: str, mode: str, command: str, arguments: dict[str, Any]) -> Any:
        handle = {"handle": self.ask_agent("file-open", {"path": path, "mode": mode})}
        try:
            return self.ask_agent(command, handle | arguments)
        finally:
            self.ask_agent("file-close", handle)

    def read_file(self, path: str) -> bytes:
        return base64.b64decode(
            self.use_file(path, "r", "file-read", {"count": READ_LIMIT})["buf-b64"]
        )

    def write_file(self, path: str, content: bytes) -> None:
        self.use_file(path, "wb", "file-write", {"buf-b64": base64.b64encode(content).decode()})
