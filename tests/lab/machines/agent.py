"""The real QEMU guest agent, on a socket in place of the virtio port that a machine lacks."""

import json
import socket
from pathlib import Path
from typing import Any

SOCKET = "run/qemu-ga.sock"
UNIT_NAME = "qemu-guest-agent.service"
# These would act on the host's file systems, clock or hardware.
BLOCKED = (
    "guest-fsfreeze-freeze,guest-fsfreeze-freeze-list,guest-fsfreeze-thaw,guest-fstrim,"
    "guest-set-time,guest-set-vcpus,guest-set-memory-blocks,"
    "guest-suspend-disk,guest-suspend-ram,guest-suspend-hybrid"
)
UNIT = f"""[Unit]
Description=QEMU Guest Agent
AssertPathExists=/usr/sbin/qemu-ga

[Service]
ExecStart=/usr/sbin/qemu-ga --method unix-listen --path /{SOCKET} -b {BLOCKED}
Restart=always
"""


class AgentError(Exception):
    """The agent answered, with a refusal."""


def add_port(files: Path) -> None:
    """Overrides the package's unit, and starts it at boot as the package's udev rule would."""
    unit = files / "etc/systemd/system" / UNIT_NAME
    wanted = files / "usr/lib/systemd/system/multi-user.target.wants" / UNIT_NAME
    for path in (unit, wanted):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
    unit.write_text(UNIT)
    wanted.symlink_to(f"/etc/systemd/system/{UNIT_NAME}")


def ask(pid: int, command: str, arguments: dict[str, Any]) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(f"/proc/{pid}/root/{SOCKET}")
        connection.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        with connection.makefile("rb") as replies:
            line = replies.readline()
    if not line:
        raise ConnectionResetError("the agent closed the connection")
    reply = json.loads(line)
    if "error" in reply:
        raise AgentError(reply["error"]["desc"])
    return reply["return"]
