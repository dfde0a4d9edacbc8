"""The server's file locks.

Each holder says how long it will take, and a time-out is decided from that. So it depends on
what the client asks for at once, and not on how busy the machine under the test is.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..errors import Refusal
from .clock import Clock


@dataclass(eq=False)
class Claim:
    seconds: float
    is_stuck: Callable[[], bool]
    since: float | None = None


class Lock:
    def __init__(self, clock: Clock, timeout_message: str) -> None:
        self.clock = clock
        self.timeout_message = timeout_message
        self.queue: list[Claim] = []

    def backlog(self) -> float:
        now = self.clock.now()
        return sum(max(0, claim.seconds - (now - (claim.since or now))) for claim in self.queue)

    def time_out(self, patience: float = 10) -> None:
        self.clock.sleep(patience)
        raise Refusal(self.timeout_message)

    @contextmanager
    def held(
        self, seconds: float, patience: float = 10, is_stuck: Callable[[], bool] = lambda: False
    ) -> Iterator[None]:
        if self.backlog() > patience:
            self.time_out(patience)
        claim = Claim(seconds, is_stuck)
        self.queue.append(claim)
        try:
            self.clock.wait(lambda: self.queue[0] is claim or self.queue[0].is_stuck())
            if self.queue[0] is not claim:
                self.time_out(patience)
            claim.since = self.clock.now()
            yield
        finally:
            self.queue.remove(claim)
            self.clock.wake()
