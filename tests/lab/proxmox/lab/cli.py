"""Controls the lab's stand-in for Proxmox. See docs/lab-proxmox.md.

Usage: lab-proxmox COMMAND [KEY=VALUE...], where a value is JSON if it can be read as JSON.
"""

import json
import select
import socket
import sys
from typing import Any

from . import CONTROL_SOCKET, HOME

API_ADDRESS = "192.168.1.2", 8006
IP_FREEBIND = 15


def main(arguments: list[str]) -> int:
    if arguments == ["serve"]:
        serve_when_asked()
    if not arguments or not all("=" in each for each in arguments[1:]):
        print(__doc__, end="", file=sys.stderr)
        return 2
    pairs = (each.split("=", 1) for each in arguments[1:])
    command = {"do": arguments[0]} | {key: value_of(text) for key, text in pairs}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(CONTROL_SOCKET)
        connection.sendall(f"{json.dumps(command)}\n".encode())
        reply = json.loads(connection.makefile().readline())
    if "error" in reply:
        print(f"lab-proxmox: {reply['error']}", file=sys.stderr)
        return 1
    if reply["ok"] is not None:
        print(reply["ok"] if isinstance(reply["ok"], str) else json.dumps(reply["ok"]))
    return 0


def value_of(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def serve_when_asked() -> None:
    """Loads the stand-in at the first connection, so that a lab that never uses it pays nothing."""
    from ..front.tls import Certificates

    certificates = Certificates(HOME / "tls", ca_has_key_usage=True)
    (HOME / "fingerprint").write_text(certificates.fingerprint())
    controls = socket.create_server(CONTROL_SOCKET, family=socket.AF_UNIX)
    api = socket.socket()
    api.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # A lab that has been up since before it had this address must still run other commands.
    api.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
    api.bind(API_ADDRESS)
    api.listen(128)
    select.select([api, controls], [], [])

    from .server import serve

    serve(api, controls, certificates)
