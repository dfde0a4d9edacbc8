"""Runs a stand-in for Rancher and Harvester on loopback, until stdin closes."""

import argparse
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from rancher import standalone  # noqa: E402

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tools", type=Path, required=True, help="holds etcd and kube-apiserver")
parser.add_argument("--harvesters", type=int, default=1)
parser.add_argument("--plain", action="store_true", help="add an ordinary cluster to import")
arguments = parser.parse_args()
standalone.run(arguments.tools.resolve(), arguments.harvesters, arguments.plain)
