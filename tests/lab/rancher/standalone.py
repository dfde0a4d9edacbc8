"""The stand-in on loopback, for a test that talks to it through stdin and stdout."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from .control import obey
from .modelled import ModelledVms
from .programs import Programs, free_port, make_authority
from .stand_in import StandIn
from .world import Endpoint, World

LOOPBACK = "127.0.0.1"


def run(tools: Path, harvesters: int, plain: bool) -> None:
    names = ["local", *(f"harvester-{n + 1}" for n in range(harvesters)), *["plain"] * plain]
    with tempfile.TemporaryDirectory(prefix="hl-rancher.") as temporary:
        directory = Path(temporary)
        make_authority(directory)
        clusters = {name: Endpoint(LOOPBACK, LOOPBACK, free_port()) for name in names}
        world = World(Endpoint("localhost", LOOPBACK, free_port()), directory / "ca.crt", clusters)
        world.hypervisor = ModelledVms()
        programs = Programs(directory, tools / "etcd", tools / "kube-apiserver")
        try:
            stand_in = StandIn(world, programs, directory)
            stand_in.start(*names)
            print(json.dumps(stand_in.describe()), flush=True)
            obey(stand_in, sys.stdin, partial(print, flush=True))
        finally:
            world.clock.passing.acquire()  # So that no controller meets a dead server.
            programs.stop()
