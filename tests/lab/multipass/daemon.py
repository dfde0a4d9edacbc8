"""What stands in for multipassd: a detached process for each call that takes time."""

import os
import pickle
import select
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle

from machines import lab_cgroups

from . import faults, store
from .errors import ClientTimeout, DaemonError, Failure

CLEAR_LINE = "\x1b[2K\x1b[0A\x1b[0E"


class Reply:
    """The one answer that a client gets. Work may give it early, and carry on."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.sent = False

    def send(self, failure: Failure | None) -> None:
        if not self.sent:
            self.sent = True
            with suppress(BrokenPipeError), os.fdopen(self.descriptor, "wb") as pipe:
                pickle.dump(failure, pipe)


Work = Callable[[Reply], None]


def call(title: str | None, work: Work, timeout: int | None = None, late: str = "") -> None:
    """Waits for `work`, which outlives this process if need be. A title shows a spinner."""
    sys.stdout.flush()
    reader, writer = os.pipe()
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        serve(work, Reply(writer))
    os.close(writer)
    with os.fdopen(reader, "rb") as reply:
        if title and not spin(title, reader, timeout):
            raise ClientTimeout(late)
        outcome = reply.read()
    if failure := pickle.loads(outcome) if outcome else DaemonError("the daemon was stopped"):
        raise failure


def spin(title: str, reader: int, timeout: int | None) -> bool:
    started, frames = time.monotonic(), cycle("/-\\|")
    print(f"{CLEAR_LINE}{title}  ", end="")
    if faults.fires("noise"):
        print("\b/\b-\b\\\b|" * 32768, end="")
    try:
        while timeout is None or time.monotonic() - started < timeout:
            print(f"\b{next(frames)}", end="", flush=True)
            if select.select([reader], [], [], 0.1)[0]:
                return True
        return False
    finally:
        print(f"\b \b{CLEAR_LINE}", end="", flush=True)


def serve(work: Work, reply: Reply) -> None:
    """Never returns."""
    try:
        detach(keep=reply.descriptor)
        work(reply)
        reply.send(None)
    except Failure as failure:
        reply.send(failure)
    except Exception as bug:
        traceback.print_exc()
        reply.send(DaemonError(f"a bug in the lab's stand-in: {bug!r}"))
    finally:
        os._exit(0)


def detach(keep: int) -> None:
    """Leaves the client's session, descriptors and cgroup, for one that `down` empties."""
    os.setsid()
    if os.fork():
        os._exit(0)
    os.chdir("/")
    os.umask(0o022)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(store.HOME / "daemon.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644), 1)
    os.dup2(1, 2)
    os.closerange(3, keep)
    os.closerange(keep + 1, os.sysconf("SC_OPEN_MAX"))
    for directory in lab_cgroups().values():
        (directory / "multipass" / "cgroup.procs").write_text("0")
