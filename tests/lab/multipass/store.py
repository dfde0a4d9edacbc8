"""Where the stand-in keeps its state, and how concurrent calls share it."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LAB = Path(os.environ["HL_LAB_DIR"])
BUILT = LAB / "current"
STATE = LAB / "state"
HOME = STATE / "multipass"


@contextmanager
def locked(name: str = "state") -> Iterator[None]:
    """For writers only: every file is replaced whole, so readers need no lock."""
    with (HOME / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def read(path: Path) -> dict:
    try:
        return json.loads(path.read_text())
    except FileNotFoundError:
        return {}


def write(path: Path, document: dict) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(document, indent=2))
    draft.replace(path)


def log_call(argv: list[str], stdin: bytes | None) -> None:
    text = None if stdin is None else stdin.decode(errors="replace")
    with (HOME / "calls.jsonl").open("ab", buffering=0) as log:
        log.write(json.dumps({"argv": argv, "stdin": text}).encode() + b"\n")
