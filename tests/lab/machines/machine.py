"""Disk, power and network for one of the lab's machines; machine/prelude.sh has its layout."""

import fcntl
import os
import re
import shutil
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import agent

LAB = Path(os.environ["HL_LAB_DIR"])
STATE = LAB / "state"
SUPERVISE = Path(__file__).parent.parent / "machine" / "supervise"
SYSTEMD_POWEROFF = signal.SIGRTMIN + 4
SHUTDOWN_SECONDS = 30
LAB_CLOUD_CONFIG = "etc/cloud/cloud.cfg.d/90-lab.cfg"


class Interface(NamedTuple):
    """An address, as ADDRESS/PREFIX, is set from outside the machine, in place of DHCP."""

    bridge: str
    mac: str
    address: str = ""
    gateway: str = ""


class CloudInit(NamedTuple):
    """The files of a NoCloud drive."""

    user_data: str
    meta_data: str
    vendor_data: str | None = None
    network_config: str | None = None


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def lab_cgroups() -> dict[str, Path]:
    """The lab's directory in each hierarchy; see lib/cgroup.sh."""
    lines = (STATE / "cgroups").read_text().splitlines()
    return {hierarchy: Path(directory) for hierarchy, directory in map(str.split, lines)}


class Machine:
    def __init__(self, name: str) -> None:
        self.name = name
        self.directory = STATE / "machines" / name
        self.disk = self.directory / "disk"
        self.files = self.disk / "upper"

    def create(self) -> None:
        self.files.mkdir(parents=True)
        (self.directory / "root").symlink_to((LAB / "current" / "machine-root" / "root").resolve())

    def remove(self) -> None:
        self.cut_power()
        if self.directory.exists():
            shutil.rmtree(self.directory)

    def seed(self, data: CloudInit | None) -> None:
        """Attaches a drive for the next boot, or takes it away. The machine must be off."""
        drive = self.files / "var/lib/cloud/seed/nocloud"
        shutil.rmtree(drive, ignore_errors=True)
        if data is None:
            return
        drive.mkdir(parents=True)
        for name, text in data._asdict().items():
            if text is not None:
                (drive / name.replace("_", "-")).write_text(text)
        (self.directory / "user-data").write_text(data.user_data)
        if data.network_config is not None:
            self.leave_network_to_cloud_init()

    def leave_network_to_cloud_init(self) -> None:
        settings = (self.directory / "root" / LAB_CLOUD_CONFIG).read_text()
        own = self.files / LAB_CLOUD_CONFIG
        own.parent.mkdir(parents=True, exist_ok=True)
        own.write_text(re.sub(r"(?m)^network:.*\n", "", settings))

    def cloud_init_finished(self) -> bool:
        return any(self.files.glob("var/lib/cloud/instances/*/boot-finished"))

    def add_agent_port(self) -> None:
        agent.add_port(self.files)

    def ask_agent(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        """Raises OSError unless the guest runs its agent."""
        try:
            pid = self.pid()
        except ValueError as error:
            raise ConnectionRefusedError("the machine is only just starting") from error
        return agent.ask(pid, command, arguments or {})

    def is_on(self) -> bool:
        try:
            with (self.directory / "power").open() as power:
                fcntl.flock(power, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def power_on(self, interfaces: list[Interface]) -> None:
        """Its supervisor inherits the lock on `power`, and holds it for as long as it runs."""
        with (self.directory / "switch").open("w") as switch:
            fcntl.flock(switch, fcntl.LOCK_EX)
            if self.is_on():
                return
            lines = (" ".join(interface).strip() + "\n" for interface in interfaces)
            (self.directory / "interfaces").write_text("".join(lines))
            with (
                (self.directory / "power").open("w") as power,
                (self.directory / "console.log").open("a") as console,
            ):
                fcntl.flock(power, fcntl.LOCK_EX)
                streams = enumerate([power, console, console])
                supervisor = os.posix_spawn(
                    SUPERVISE,
                    [SUPERVISE, self.name],
                    {"HL_LAB_DIR": str(LAB), "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
                    file_actions=[(os.POSIX_SPAWN_DUP2, f.fileno(), fd) for fd, f in streams],
                    setsid=True,
                    setsigdef=signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP},
                )
        # A caller that lives on would otherwise collect zombies.
        threading.Thread(target=os.waitpid, args=(supervisor, 0), daemon=True).start()

    def shut_down(self) -> None:
        self.send(SYSTEMD_POWEROFF)
        wait_for(lambda: not self.is_on(), SHUTDOWN_SECONDS)
        self.cut_power()

    def cut_power(self) -> None:
        # Repeated, since a machine that is just booting has no first process yet.
        while self.is_on():
            self.send(signal.SIGKILL)
            time.sleep(0.05)

    def freeze(self, frozen: bool) -> None:
        cgroups = lab_cgroups()
        cgroup = (cgroups.get("unified") or cgroups["."]) / f"machine-{self.name}"
        with suppress(FileNotFoundError):
            (cgroup / "cgroup.freeze").write_text(str(int(frozen)))

    def pid(self) -> int:
        return int((self.directory / "pid").read_text())

    def send(self, number: int) -> None:
        with suppress(FileNotFoundError, ProcessLookupError, ValueError):
            if self.is_on():
                os.kill(self.pid(), number)

    def addresses(self) -> list[str]:
        """Those that its interfaces have now, read without starting a process."""
        try:
            routes = Path(f"/proc/{self.pid()}/net/fib_trie").read_text()
        except (OSError, ValueError):
            return []
        local = re.findall(r"-- ([\d.]+)\n(?: +/.*\n)*? +/32 host LOCAL", routes)
        return [address for address in dict.fromkeys(local) if not address.startswith("127.")]
