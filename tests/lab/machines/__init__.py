"""Boots, stops and removes the lab's machines, for any stand-in that needs a VM."""

from .machine import CloudInit, Interface, Machine, lab_cgroups, wait_for

__all__ = ["CloudInit", "Interface", "Machine", "lab_cgroups", "wait_for"]
