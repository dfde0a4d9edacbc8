"""The server's time, and the one mutex under which all of the stand-in's state changes.

A thread holds the mutex except while it waits here, so code between two waits is atomic.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, scale: float) -> None:
        self.mutex = threading.Condition(threading.Lock())
        self.scale = scale
        self.origin = time.monotonic()
        self.offset = 0.0
        # Does what has fallen due. Called whenever a thread is about to go on after a pause.
        self.catch_up: Callable[[], None] = lambda: None

    def now(self) -> float:
        return self.offset + (time.monotonic() - self.origin) / self.scale

    def rescale(self, scale: float) -> None:
        self.offset, self.origin, self.scale = self.now(), time.monotonic(), scale
        self.wake()

    def advance(self, seconds: float) -> None:
        self.offset += seconds
        self.wake()

    def wake(self) -> None:
        """Has every waiting thread look at its condition again."""
        self.mutex.notify_all()

    def wait(self, condition: Callable[[], object], seconds: float = math.inf) -> bool:
        deadline = self.now() + seconds
        while not (met := condition()) and (left := (deadline - self.now()) * self.scale) > 0:
            self.mutex.wait(None if left == math.inf else left)
        self.catch_up()
        return bool(met)

    def sleep(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    @contextmanager
    def released(self) -> Iterator[None]:
        """For slow work on a real machine, which must not hold up other requests."""
        self.mutex.release()
        try:
            yield
        finally:
            self.mutex.acquire()
