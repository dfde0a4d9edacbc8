"""Drives the stand-in through its command line alone."""

import json
import os
import subprocess
import time
import unittest
from collections.abc import Callable
from pathlib import Path

STATE = Path(os.environ["HL_LAB_DIR"], "state")
HDR = "The following errors occurred:\n"


def shell(command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, shell=True, input=stdin, capture_output=True, text=True, timeout=120
    )


class LabTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        if any(STATE.glob("multipass/instances/*.json")):
            raise RuntimeError("the self-test purges every instance: run tests/lab/down first")
        cls.addClassCleanup(shell, "multipass delete --purge --all")

    def setUp(self) -> None:
        self.addCleanup(shell, "lab-fault clear")

    def ok(self, command: str, stdin: str = "") -> str:
        result = shell(command, stdin)
        self.assertEqual(result.returncode, 0, f"{command}: {result.stderr}")
        return result.stdout

    def fails(self, command: str, code: int, message: str, stdin: str = "") -> None:
        with self.subTest(command):
            result = shell(command, stdin)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.returncode, code)

    def json(self, arguments: str) -> dict:
        return json.loads(self.ok(f"multipass {arguments} --format json"))

    def listed(self, name: str) -> dict:
        return next((entry for entry in self.json("list")["list"] if entry["name"] == name), {})

    def launch(self, name: str, flags: str = "", user_data: str = "") -> str:
        self.addCleanup(shell, f"multipass delete --purge {name}")
        return self.ok(f"multipass launch 24.04 -n {name} --cloud-init - {flags}", user_data)

    def guest(self, name: str, script: str) -> str:
        return self.ok(f"multipass exec {name} -n -- sudo bash -e", script).strip()

    def eventually(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, "timed out")
            time.sleep(0.2)

    def becomes_running(self, name: str) -> None:
        self.eventually(lambda: self.listed(name).get("state") == "Running")
