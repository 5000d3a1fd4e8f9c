"""The ways in which the stand-in can misbehave, and when it does."""

import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DropReply:
    """Do the work, then close the connection without a word."""


@dataclass(frozen=True)
class Stall:
    """Wait, with the key in flight, then do the work even if the client has left.

    `behave` ends the wait early, and nothing else ends one with no `seconds`.
    """

    seconds: float | None = None


@dataclass(frozen=True)
class StallAndLoseKey(Stall):
    """A stall whose key stays in flight for good if the client has left.

    Tidepool's queue stores the batch, but the request that would have finished the key is gone.
    """


@dataclass(frozen=True)
class Answer:
    """Give this status, and write nothing."""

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
