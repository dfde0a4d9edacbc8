"""The stand-in as a daemon of the lab, with its commands on a socket."""

import os
import socketserver
from pathlib import Path

from .control import obey
from .programs import Programs
from .real_vms import SUBNET, RealVms
from .stand_in import StandIn
from .world import Endpoint, World

RANCHER = Endpoint("rancher.lab.test", f"{SUBNET}.2", 443)
CLUSTERS = {"local": 2, "harvester-1": 11, "harvester-2": 12, "plain": 13}


def serve(kubernetes: str) -> None:
    lab = Path(os.environ["HL_LAB_DIR"])
    built, directory = lab / "current", lab / "state/rancher"
    addresses = {name: f"{SUBNET}.{host}" for name, host in CLUSTERS.items()}
    clusters = {name: Endpoint(address, address, 6443) for name, address in addresses.items()}
    world = World(RANCHER, built / "keys/ca.crt", clusters)
    world.hypervisor = RealVms(world, directory / "volumes")
    etcd = built / "image-parts/etcd/usr/bin/etcd"
    api_server = built / "kubernetes" / kubernetes / "bin/kube-apiserver"
    stand_in = StandIn(world, Programs(directory, etcd, api_server), built / "keys")

    class Controller(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            lines = (line.decode() for line in self.rfile)
            obey(stand_in, lines, lambda answer: self.wfile.write(f"{answer}\n".encode()))

    # By a relative name, since a socket's path is limited to about 100 bytes.
    os.chdir(directory)
    socketserver.ThreadingUnixStreamServer("control", Controller).serve_forever(3600)
