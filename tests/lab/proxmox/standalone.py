"""The stand-in on a loopback port, with modelled guests, for as long as stdin is open."""

import argparse
import json
import os
import socket
import sys
import threading
from pathlib import Path

from . import api  # noqa: F401  (adds the routes)
from .control import Control
from .front import wire
from .front.dispatch import Exchange
from .front.tls import Certificates
from .model.access import PASSWORD, SECRET
from .model.clock import Clock
from .model.cluster import Cluster
from .model.profile import PROFILES


def serve_api(listener: socket.socket, cluster: Cluster, certificates: Certificates) -> None:
    arguments = listener, certificates, lambda request: Exchange(cluster, request).answer()
    threading.Thread(target=wire.serve, args=arguments, daemon=True).start()


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/lab/proxmox", description=__doc__)
    parser.add_argument("--dir", type=Path, required=True, help="for certificates and snippets")
    parser.add_argument("--profile", choices=PROFILES, default="9")
    parser.add_argument("--time-scale", type=float, default=0.01, help="seconds for one of its own")
    parser.add_argument("--polls", type=int, default=1, help="polls to which a task is `running`")
    options = parser.parse_args()

    directory, profile = options.dir.resolve(), PROFILES[options.profile]
    certificates = Certificates(directory / "tls", ca_has_key_usage=profile.is_9)
    cluster = Cluster(profile, Clock(options.time_scale), directory, options.polls)
    listener = socket.create_server(("127.0.0.1", 0), backlog=128)
    serve_api(listener, cluster, certificates)
    greeting = {
        "url": f"https://127.0.0.1:{listener.getsockname()[1]}",
        "ca": str(certificates.ca),
        "fingerprint": certificates.fingerprint(),
        "token": f"hl@pve!lab={SECRET}",
        "user": "hl@pve",
        "password": PASSWORD,
    }
    print(json.dumps(greeting), flush=True)
    for reply in Control(cluster, certificates).replies(sys.stdin):
        print(reply, flush=True)
    # Without waiting for threads that may be in the middle of a request.
    os._exit(0)
