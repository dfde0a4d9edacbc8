"""Runs a stand-in for Rancher and Harvester: in the lab, or on loopback until stdin closes."""

import argparse
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

parser = argparse.ArgumentParser(description=__doc__)
where = parser.add_mutually_exclusive_group(required=True)
where.add_argument("--lab", metavar="VERSION", help="of the lab's Kubernetes")
where.add_argument("--tools", type=Path, help="holds etcd and kube-apiserver")
parser.add_argument("--harvesters", type=int, default=1)
parser.add_argument("--plain", action="store_true", help="add an ordinary cluster to import")
arguments = parser.parse_args()

if arguments.lab:
    from rancher import lab

    lab.serve(arguments.lab)
else:
    from rancher import standalone

    standalone.run(arguments.tools.resolve(), arguments.harvesters, arguments.plain)
