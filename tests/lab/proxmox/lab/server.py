"""Serves the API, DHCP and the control socket."""

import socket
import threading
from contextlib import suppress

from ..control import Control
from ..front.tls import Certificates
from ..model.clock import Clock
from ..model.cluster import Cluster
from ..model.networks import NETWORKS
from ..model.profile import PROFILES
from ..standalone import serve_api
from . import HOME, dhcp
from .real import RealSystem

TIME_SCALE = 0.05


def serve(api: socket.socket, controls: socket.socket, certificates: Certificates) -> None:
    cluster = Cluster(PROFILES["9"], Clock(TIME_SCALE), HOME, polls=1)
    cluster.vm_system = RealSystem
    serve_api(api, cluster, certificates)
    for link in {network.link for network in NETWORKS.values()}:
        threading.Thread(target=dhcp.serve, args=(cluster, link)).start()
    control = Control(cluster, certificates)
    while True:
        threading.Thread(target=obey, args=(control, controls.accept()[0])).start()


def obey(control: Control, connection: socket.socket) -> None:
    with suppress(OSError), connection, connection.makefile() as lines:
        for reply in control.replies(lines):
            connection.sendall(f"{reply}\n".encode())
