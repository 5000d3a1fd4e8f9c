"""The faults that the stand-in can inject, and the plan that picks one for each request."""

import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DropReply:
    """Process the request, then close the connection without replying."""


@dataclass(frozen=True)
class Stall:
    """Wait with the idempotency key in flight, then process the request even if the client left.

    `TidepoolStandIn.behave` ends the wait early. Without `seconds`, it is the only way to end it.
    """

    seconds: float | None = None


@dataclass(frozen=True)
class StallAndLoseKey(Stall):
    """A stall whose key stays in flight forever if the client has disconnected.

    Tidepool's queue stores the batch, but the handler that would have released the key is gone.
    """


@dataclass(frozen=True)
class Answer:
    """Reply with this status, and write nothing."""

    status: int
    retry_after_seconds: int | None = None
    error: str = "the stand-in was told to give this answer"


@dataclass(frozen=True)
class KeyInFlight(Answer):
    status: int = 409
    error: str = "the first request with this key is still being processed"


@dataclass(frozen=True)
class Redirect:
    location: str
    status: int = 307


Fault = DropReply | Stall | Answer | Redirect


class FaultPlan:
    """Queued faults come first, and then random ones."""

    def __init__(self) -> None:
        self.queued: deque[Fault] = deque()
        self.set_random((), probability=0, seed=0)

    def set_random(self, faults: Sequence[Fault], probability: float, seed: int) -> None:
        self._random_faults = faults
        self._probability = probability
        self._random = random.Random(seed)

    def next(self) -> Fault | None:
        if self.queued:
            return self.queued.popleft()
        if self._random.random() < self._probability:
            return self._random.choice(self._random_faults)
        return None
