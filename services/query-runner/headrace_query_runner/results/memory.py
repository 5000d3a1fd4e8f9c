"""One cap on the memory of all rows, each user's share of it, and the order in which results leave.

Bytes are pinned while their run is under way or their rows are read. A user may pin three quarters
of the cap, or a single run of any size. The last sixteenth is a reserve, from which each user may
borrow only a little, so that small queries go on when all the rest is pinned.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

from headrace_shared.core.errors import TooManyRequests, Unavailable
from headrace_shared.core.identity import SYSTEM

SHARE = 3 / 4
RESERVE = 1 / 16
LOAN = 1 / 256


class Holding:
    """The bytes of one run, or of one download's buffers."""

    def __init__(
        self,
        memory: "ResultMemory",
        user: str,
        on_leaving: Callable[[], None],
        part_of: "Holding | None",
    ) -> None:
        self.user = user
        self.on_leaving = on_leaving
        self.part_of = part_of
        self.nbytes = 0
        self.borrowed_bytes = 0
        """What it took past its user's share, or from the reserve."""
        self.pins = 0
        self.identity: str | None = None
        self._memory = memory

    @property
    def whole(self) -> "Holding":
        """A check and its sources count as a single run."""
        return self.part_of or self

    @property
    def room_bytes(self) -> int:
        return self._memory.room_for(self)

    @property
    def is_limited_by_share(self) -> bool:
        return self._memory.share_left(self) < self._memory.common_bytes

    def grow(self, by_bytes: int) -> None:
        self._memory.grow(self, by_bytes)


class ResultMemory:
    """Superseded results leave first, then the oldest. What is pinned never does."""

    def __init__(self, cap_bytes: int) -> None:
        self.cap_bytes = cap_bytes
        self.held_bytes = 0
        self.pinned_bytes = 0
        self._loan_bytes = int(cap_bytes * LOAN)
        self._pins_by_user: dict[str, Counter[Holding]] = {}
        self._superseded: OrderedDict[Holding, None] = OrderedDict()
        self._latest: OrderedDict[str, Holding] = OrderedDict()

    @property
    def common_bytes(self) -> int:
        """What could still be pinned outside the reserve, if every idle result left."""
        return max(self.cap_bytes - int(self.cap_bytes * RESERVE) - self.pinned_bytes, 0)

    def share_left(self, holding: Holding) -> int:
        pinned = self._pinned_by(holding.user)
        beside_it = sum(each.nbytes for each in pinned if each.whole is not holding.whole)
        if beside_it <= self._loan_bytes or holding.user == SYSTEM.user:
            return self.cap_bytes
        return max(int(self.cap_bytes * SHARE) - sum(each.nbytes for each in pinned), 0)

    def room_for(self, holding: Holding) -> int:
        return max(self._own_room(holding), self._loan_left(holding))

    def open(
        self, user: str, on_leaving: Callable[[], None], part_of: Holding | None = None
    ) -> Holding:
        """It is pinned until `keep`."""
        holding = Holding(self, user, on_leaving, part_of)
        self._pin(holding, user)
        return holding

    def require_room(self, user: str, nbytes: int, already_pinned_bytes: int = 0) -> None:
        """Raises unless the user may pin so much more, of which others may have pinned some."""
        new = Holding(self, user, lambda: None, None)
        if nbytes <= self._loan_left(new):
            return
        if nbytes > self.share_left(new):
            raise TooManyRequests(
                "Your runs and downloads in progress fill your share of the result memory. Wait "
                "for one or end one, or raise HEADRACE_RESULT_MEMORY_MB.",
                code="memory_share_used",
            )
        if nbytes - already_pinned_bytes > self.common_bytes:
            raise Unavailable(
                "Runs and downloads in progress fill the result memory. Try again shortly, or "
                "raise HEADRACE_RESULT_MEMORY_MB.",
                code="memory_full",
            )

    def grow(self, holding: Holding, by_bytes: int) -> None:
        """For a run under way. The caller keeps within `room_for` it."""
        self._note_loan(holding, by_bytes)
        self._add(holding, by_bytes)

    def keep(self, holding: Holding, identity: str) -> None:
        """The run has ended. Its result supersedes the last one with the same identity."""
        if earlier := self._latest.pop(identity, None):
            earlier.identity = None
            self._superseded[earlier] = None
        holding.identity = identity
        self._latest[identity] = holding
        self._unpin(holding, holding.user)

    def drop(self, holding: Holding) -> None:
        """Lets a result leave now, unless it is being read."""
        if holding.pins:
            return
        self._superseded.pop(holding, None)
        if holding.identity is not None:
            del self._latest[holding.identity]
        self.held_bytes -= holding.nbytes
        holding.nbytes, holding.identity = 0, None
        holding.on_leaving()

    @contextmanager
    def attending(self, holding: Holding) -> Iterator[None]:
        """Keeps a run pinned for its author past its end. It was given room when it ran."""
        self._pin(holding, holding.user)
        try:
            yield
        finally:
            self._unpin(holding, holding.user)

    @contextmanager
    def downloading(self, holding: Holding, user: str, buffer_bytes: int) -> Iterator[None]:
        """Pins a result for a reader, or raises. Each reader but the first pays for its buffers."""
        buffer_bytes = buffer_bytes if holding.pins else 0
        rows_bytes = 0 if holding in self._pinned_by(user) else holding.nbytes
        self.require_room(user, rows_bytes + buffer_bytes, rows_bytes if holding.pins else 0)
        buffers = self.open(user, lambda: None)
        self._note_loan(buffers, rows_bytes + buffer_bytes)
        self._pin(holding, user)
        try:
            self._add(buffers, buffer_bytes)
            yield
        finally:
            self._unpin(holding, user)
            self._unpin(buffers, user)
            self.drop(buffers)

    def _own_room(self, holding: Holding) -> int:
        return min(self.share_left(holding), self.common_bytes)

    def _loan_left(self, holding: Holding) -> int:
        """Only what is small may borrow, so a large run leaves its user's loan for a small one."""
        borrowed = sum(each.borrowed_bytes for each in self._pinned_by(holding.user))
        free = self.cap_bytes - self.pinned_bytes
        return min(self._loan_bytes - max(borrowed, holding.nbytes), free)

    def _note_loan(self, holding: Holding, by_bytes: int) -> None:
        change = max(by_bytes - self._own_room(holding), 0) if by_bytes > 0 else by_bytes
        holding.borrowed_bytes = max(holding.borrowed_bytes + change, 0)

    def _add(self, holding: Holding, by_bytes: int) -> None:
        holding.nbytes += by_bytes
        self.held_bytes += by_bytes
        self.pinned_bytes += by_bytes
        while self.held_bytes > self.cap_bytes:
            candidates = chain(self._superseded, self._latest.values())
            if not (idle := next((each for each in candidates if not each.pins), None)):
                break
            self.drop(idle)

    def _pinned_by(self, user: str) -> Counter[Holding]:
        return self._pins_by_user.get(user) or Counter()

    def _pin(self, holding: Holding, user: str) -> None:
        self._pins_by_user.setdefault(user, Counter())[holding] += 1
        if not holding.pins:
            self.pinned_bytes += holding.nbytes
        holding.pins += 1

    def _unpin(self, holding: Holding, user: str) -> None:
        pins = self._pins_by_user[user]
        pins[holding] -= 1
        if not pins[holding]:
            del pins[holding]
        if not pins:
            del self._pins_by_user[user]
        holding.pins -= 1
        if not holding.pins:
            self.pinned_bytes -= holding.nbytes
