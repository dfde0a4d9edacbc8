"""Power and network for one of the lab's machines; machine/prelude.sh has its layout."""

import fcntl
import os
import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from . import store

SUPERVISE = Path(__file__).parent.parent / "machine" / "supervise"
SYSTEMD_POWEROFF = signal.SIGRTMIN + 4
SHUTDOWN_SECONDS = 30


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def lab_cgroups() -> dict[str, Path]:
    """The lab's directory in each hierarchy; see lib/cgroup.sh."""
    lines = (store.STATE / "cgroups").read_text().splitlines()
    return {hierarchy: Path(directory) for hierarchy, directory in map(str.split, lines)}


class Machine:
    def __init__(self, name: str) -> None:
        self.name = name
        self.directory = store.STATE / "machines" / name
        self.disk = self.directory / "disk"
        self.files = self.disk / "upper"

    def create(self) -> None:
        self.files.mkdir(parents=True)
        (self.directory / "root").symlink_to((store.BUILT / "machine-root" / "root").resolve())

    def is_on(self) -> bool:
        try:
            with (self.directory / "power").open() as power:
                fcntl.flock(power, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def power_on(self, interfaces: list[str]) -> None:
        """Its supervisor inherits the lock on `power`, and holds it for as long as it runs."""
        with store.locked(f"power-{self.name}"):
            if self.is_on():
                return
            (self.directory / "interfaces").write_text("".join(f"{i}\n" for i in interfaces))
            with (
                (self.directory / "power").open("w") as power,
                (self.directory / "console.log").open("a") as console,
            ):
                fcntl.flock(power, fcntl.LOCK_EX)
                streams = enumerate([power, console, console])
                os.posix_spawn(
                    SUPERVISE,
                    [SUPERVISE, self.name],
                    {"HL_LAB_DIR": str(store.LAB), "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
                    file_actions=[(os.POSIX_SPAWN_DUP2, f.fileno(), fd) for fd, f in streams],
                    setsid=True,
                    setsigdef=signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP},
                )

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
