"""A minute whose rollups are not yet saved in their final form.

It references the window's segments, and is summarised from them in one pass. So the top groups are
exact, the whole minute is sampled at one N, and a flush does no work for rollups.
"""

import math
import secrets
import threading
from collections.abc import Callable, Iterable
from typing import Self

from headrace_stream_window.rollups.partials import Partial, Summary, make_partial, summarise
from headrace_stream_window.rollups.plan import TOTALS, Plan
from headrace_stream_window.window.seconds import Second, Span

_Key = tuple[str, str]
"""A rollup's name and its grouping."""


class Minute:
    """The flush thread adds to it and closes it. Any thread may read its partials."""

    def __init__(self, number: int, plans: dict[str, Plan]) -> None:
        self.id = secrets.token_hex(8)
        self.number = number
        self.seconds: list[Second] = []
        self.is_closed = False
        self.is_stored = False
        self.row_bytes = 0
        self.summary_bytes = 0
        self._plans = _by_key(plans)
        self._summaries: dict[_Key, tuple[Plan, int, Summary]] = {}
        self._final: dict[_Key, Partial] | None = None
        self._lock = threading.RLock()

    @classmethod
    def of(cls, number: int, plans: dict[str, Plan], seconds: Iterable[Second]) -> Self:
        """A closed minute."""
        minute = cls(number, plans)
        for second in seconds:
            minute.add(second)
        minute.is_closed = True
        return minute

    def add(self, second: Second) -> None:
        self.seconds.append(second)
        self.row_bytes += second.nbytes

    def add_plans(self, plans: dict[str, Plan]) -> None:
        """Keeps computing what an edit removed until the minute ends, in case it is put back."""
        self._plans = self._plans | {
            key: plan.with_measures_of(self._plans.get(key, plan))
            for key, plan in _by_key(plans).items()
        }

    def rewrite(self, plans: dict[str, Plan], rewritten: Callable[[Second], Second]) -> None:
        """Converts the rows and the plans after a column's type has changed."""
        with self._lock:
            self._plans, self.seconds = _by_key(plans), list(map(rewritten, self.seconds))
            self.row_bytes = sum(second.nbytes for second in self.seconds)

    def partial(self, plan: Plan, until: float = math.inf) -> Partial | None:
        """The one with the plan's grouping if there is one, or else with any other."""
        with self._lock:
            keys = [key for key in self._plans if key[0] == plan.name]
            key = min(keys, key=lambda each: each[1] != plan.grouping, default=None)
            return self._partial(key, until) if key else None

    def partials(self) -> list[Partial]:
        """A closed minute then releases its rows, in case the database is down for long."""
        with self._lock:
            is_final = self.is_closed
            partials = {key: self._partial(key) for key in self._plans}
            if is_final:
                self._final, self._summaries, self.seconds, self.row_bytes = partials, {}, [], 0
            return list(partials.values())

    def drop_summaries(self) -> None:
        """Frees a closed minute's memory. `totals` is tiny, and is kept."""
        with self._lock:
            self.partials()
            self._final = {
                key: each.as_skipped() if each.summary.states and key[0] != TOTALS else each
                for key, each in (self._final or {}).items()
            }
            self.summary_bytes = 0

    def _partial(self, key: _Key, until: float = math.inf) -> Partial:
        if self._final is not None:
            return self._final[key]
        plan = self._plans[key]
        span = Span([second for second in tuple(self.seconds) if second.at <= until])
        planned, events, summary = self._summaries.get(key, (None, 0, Summary()))
        if planned is not plan or events != span.counts.events:
            summary = summarise(plan, span)
            self._summaries[key] = plan, span.counts.events, summary
            self.summary_bytes = sum(each.nbytes for *_, each in self._summaries.values())
        return make_partial(self.id, self.number, plan, span, summary)


def _by_key(plans: dict[str, Plan]) -> dict[_Key, Plan]:
    return {(plan.name, plan.grouping): plan for plan in plans.values()}
