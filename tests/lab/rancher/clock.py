"""Runs the controllers after each write and when a delay ends, and at no other time."""

import threading
import time
from collections.abc import Callable, Hashable

PAUSE = 0.05  # Lets a burst of writes cost one pass.


class Clock:
    def __init__(self) -> None:
        self.started: dict[Hashable, float] = {}
        self.next_pass: float | None = None
        self.changed = threading.Condition()
        self.passing = threading.RLock()

    def wake(self, after: float = 0) -> None:
        with self.changed:
            when = time.monotonic() + after
            self.next_pass = when if self.next_pass is None else min(when, self.next_pass)
            self.changed.notify_all()

    def has_passed(self, seconds: float, *event: Hashable) -> bool:
        """Counts from the first time that it is asked about this event."""
        left = self.started.setdefault(event, time.monotonic()) + seconds - time.monotonic()
        if left > 0:
            self.wake(left)
        return left <= 0

    def forget(self, *event: Hashable) -> None:
        self.started.pop(event, None)

    def is_idle(self) -> bool:
        with self.passing:
            return self.next_pass is None

    def run(self, reconcile: Callable[[], None]) -> None:
        while True:
            with self.changed:
                while self.next_pass is None or self.next_pass > time.monotonic():
                    self.changed.wait(self.next_pass and self.next_pass - time.monotonic())
            time.sleep(PAUSE)
            with self.passing:
                with self.changed:
                    self.next_pass = None
                reconcile()
