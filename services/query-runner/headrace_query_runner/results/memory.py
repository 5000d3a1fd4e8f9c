"""One cap on the memory of all rows, each user's share of it, and the order of eviction.

Bytes are pinned while their run is active or their rows are read. A user may pin three quarters
of the cap, or a single run of any size. The last sixteenth is headroom, from which each user may
borrow only a little, so that small queries go on when all the rest is pinned.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

from headrace_shared.core.errors import TooManyRequests, Unavailable
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.runs import RunRecord

SHARE = 3 / 4
HEADROOM = 1 / 16
LOAN = 1 / 256

# What a run's Python objects cost beside its rows. The cap covers them too.
BYTES_PER_RUN = 16 * 1024
BYTES_PER_HOST_RUNNING = 4096  # its member, its target, its result, and an Arrow table
BYTES_PER_HOST_ENDED = 1280
BYTES_PER_HOST_KEPT = 4096  # for a retry: a copy of its outcome, and an Arrow table
BYTES_PER_ERROR = 640


class MemoryReservation:
    """The bytes of one run, or of one download's buffers."""

    def __init__(
        self,
        memory: "ResultMemory",
        user: str,
        on_eviction: Callable[[], None],
        parent: "MemoryReservation | None",
    ) -> None:
        self.user = user
        self.on_eviction = on_eviction
        self.parent = parent
        self.nbytes = 0
        self.borrowed_bytes = 0
        """What it took past its user's share, or from the headroom."""
        self.pins = 0
        self.identity: str | None = None
        self._memory = memory

    @property
    def root(self) -> "MemoryReservation":
        """A check and its sources count as a single run, as do a join and its inputs."""
        return self.parent.root if self.parent else self

    @property
    def available_bytes(self) -> int:
        return self._memory.available_to(self)

    @property
    def is_limited_by_share(self) -> bool:
        return self._memory.share_left(self) < self._memory.pinnable_bytes

    def grow(self, by_bytes: int) -> None:
        self._memory.grow(self, by_bytes)


class ResultMemory:
    """Evicts superseded results first, then the oldest, and never a pinned one."""

    def __init__(self, cap_bytes: int) -> None:
        self.cap_bytes = cap_bytes
        self.held_bytes = 0
        self.pinned_bytes = 0
        self._loan_bytes = int(cap_bytes * LOAN)
        self._pins_by_user: dict[str, Counter[MemoryReservation]] = {}
        self._superseded: OrderedDict[MemoryReservation, None] = OrderedDict()
        self._latest: OrderedDict[str, MemoryReservation] = OrderedDict()

    @property
    def pinnable_bytes(self) -> int:
        """What could still be pinned outside the headroom, if every idle result were evicted."""
        return max(self.cap_bytes - int(self.cap_bytes * HEADROOM) - self.pinned_bytes, 0)

    def share_left(self, reservation: MemoryReservation) -> int:
        pinned = self._pinned_by(reservation.user)
        other_runs_bytes = sum(each.nbytes for each in pinned if each.root is not reservation.root)
        if other_runs_bytes <= self._loan_bytes or reservation.user == SYSTEM.user:
            return self.cap_bytes
        return max(int(self.cap_bytes * SHARE) - sum(each.nbytes for each in pinned), 0)

    def available_to(self, reservation: MemoryReservation) -> int:
        return max(self._available_without_loan(reservation), self._loan_left(reservation))

    def reserve(
        self, user: str, on_eviction: Callable[[], None], parent: MemoryReservation | None = None
    ) -> MemoryReservation:
        """It is pinned until `retain`."""
        reservation = MemoryReservation(self, user, on_eviction, parent)
        self._pin(reservation, user)
        return reservation

    def require_available(self, user: str, nbytes: int, already_pinned_bytes: int = 0) -> None:
        """Raises unless the user may pin `nbytes` more, of which others may have pinned some."""
        new = MemoryReservation(self, user, lambda: None, None)
        if nbytes <= self._loan_left(new):
            return
        if nbytes > self.share_left(new):
            raise TooManyRequests(
                "Your runs and downloads in progress fill your share of the result memory. Wait "
                "for one or end one, or raise HEADRACE_RESULT_MEMORY_MB.",
                code="memory_share_used",
            )
        if nbytes - already_pinned_bytes > self.pinnable_bytes:
            raise Unavailable(
                "Runs and downloads in progress fill the result memory. Try again shortly, or "
                "raise HEADRACE_RESULT_MEMORY_MB.",
                code="memory_full",
            )

    def grow(self, reservation: MemoryReservation, by_bytes: int) -> None:
        """For a run in progress. The caller stays within its `available_bytes`."""
        self._update_loan(reservation, by_bytes)
        self._add(reservation, by_bytes)

    def retain(self, reservation: MemoryReservation, identity: str) -> None:
        """The run has ended. Its result supersedes the last one with the same identity."""
        if earlier := self._latest.pop(identity, None):
            earlier.identity = None
            self._superseded[earlier] = None
        reservation.identity = identity
        self._latest[identity] = reservation
        self._unpin(reservation, reservation.user)

    def evict(self, reservation: MemoryReservation) -> None:
        """Evicts a result now, unless it is being read."""
        if reservation.pins:
            return
        self._superseded.pop(reservation, None)
        if reservation.identity is not None:
            del self._latest[reservation.identity]
        self.held_bytes -= reservation.nbytes
        reservation.nbytes, reservation.identity = 0, None
        reservation.on_eviction()

    @contextmanager
    def pinned_for_author(self, reservation: MemoryReservation) -> Iterator[None]:
        """Keeps a run pinned for its author past its end. Its bytes were counted when it ran."""
        self._pin(reservation, reservation.user)
        try:
            yield
        finally:
            self._unpin(reservation, reservation.user)

    @contextmanager
    def pinned_for_download(
        self, reservation: MemoryReservation, user: str, buffer_bytes: int
    ) -> Iterator[None]:
        """Pins a result for a reader, or raises. Each reader but the first pays for its buffers."""
        buffer_bytes = buffer_bytes if reservation.pins else 0
        rows_bytes = 0 if reservation in self._pinned_by(user) else reservation.nbytes
        self.require_available(
            user, rows_bytes + buffer_bytes, rows_bytes if reservation.pins else 0
        )
        buffers = self.reserve(user, lambda: None)
        self._update_loan(buffers, rows_bytes + buffer_bytes)
        self._pin(reservation, user)
        try:
            self._add(buffers, buffer_bytes)
            yield
        finally:
            self._unpin(reservation, user)
            self._unpin(buffers, user)
            self.evict(buffers)

    @contextmanager
    def held_for(self, user: str, nbytes: int) -> Iterator[None]:
        """Counts rows that belong to no run in memory, or raises."""
        self.require_available(user, nbytes)
        reservation = self.reserve(user, lambda: None)
        try:
            reservation.grow(nbytes)
            yield
        finally:
            self._unpin(reservation, user)
            self.evict(reservation)

    def _available_without_loan(self, reservation: MemoryReservation) -> int:
        return min(self.share_left(reservation), self.pinnable_bytes)

    def _loan_left(self, reservation: MemoryReservation) -> int:
        """Only what is small may borrow, so a large run leaves its user's loan for a small one."""
        borrowed = sum(each.borrowed_bytes for each in self._pinned_by(reservation.user))
        free = self.cap_bytes - self.pinned_bytes
        return min(self._loan_bytes - max(borrowed, reservation.nbytes), free)

    def _update_loan(self, reservation: MemoryReservation, by_bytes: int) -> None:
        change = (
            max(by_bytes - self._available_without_loan(reservation), 0)
            if by_bytes > 0
            else by_bytes
        )
        reservation.borrowed_bytes = max(reservation.borrowed_bytes + change, 0)

    def _add(self, reservation: MemoryReservation, by_bytes: int) -> None:
        reservation.nbytes += by_bytes
        self.held_bytes += by_bytes
        self.pinned_bytes += by_bytes
        while self.held_bytes > self.cap_bytes:
            candidates = chain(self._superseded, self._latest.values())
            if not (idle := next((each for each in candidates if not each.pins), None)):
                break
            self.evict(idle)

    def _pinned_by(self, user: str) -> Counter[MemoryReservation]:
        return self._pins_by_user.get(user) or Counter()

    def _pin(self, reservation: MemoryReservation, user: str) -> None:
        self._pins_by_user.setdefault(user, Counter())[reservation] += 1
        if not reservation.pins:
            self.pinned_bytes += reservation.nbytes
        reservation.pins += 1

    def _unpin(self, reservation: MemoryReservation, user: str) -> None:
        pins = self._pins_by_user[user]
        pins[reservation] -= 1
        if not pins[reservation]:
            del pins[reservation]
        if not pins:
            del self._pins_by_user[user]
        reservation.pins -= 1
        if not reservation.pins:
            self.pinned_bytes -= reservation.nbytes


def bytes_while_running(record: RunRecord, host_count: int) -> int:
    return _bytes_without_hosts(record) + BYTES_PER_HOST_RUNNING * host_count


def bytes_once_ended(record: RunRecord) -> int:
    errors = sum(BYTES_PER_ERROR + len(host.error.detail) for host in record.hosts if host.error)
    return _bytes_without_hosts(record) + BYTES_PER_HOST_ENDED * len(record.hosts) + errors


def _bytes_without_hosts(record: RunRecord) -> int:
    return BYTES_PER_RUN + 4 * len(record.request.model_dump_json())
