"""Reads one host to its end, in replies that anything may have cut short. No I/O.

No reply is taken at its word. The host is asked again from a value inside it, which frees room
under any limit. If that brings nothing more, the end has been reached. The rows of a reply's
highest value wait for such a proof, since a cut may have fallen among them.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from headrace_ingest_writer.inputs.cursors import unusable
from headrace_ingest_writer.setbacks import Blocked
from headrace_shared.query_order import QueryOrder


@dataclass(frozen=True)
class Page:
    """One host's part of a run."""

    after: Any
    """The value that it was asked from. None for the parameter's own."""
    values: Sequence[Any]
    """Of the cursor's column, in ascending order."""
    fetched: int
    """How many rows the host gave, before any step."""
    truncated: bool = False
    came_in_order: bool = True
    rows: Any = None
    """In the order of `values`. They are only passed on."""

    @property
    def top(self) -> Any:
        return self.values[-1]

    def has(self, value: Any) -> bool:
        if value is None:
            return False
        return bisect_right(self.values, value) > bisect_left(self.values, value)

    def step(self, *, lowest: bool = False) -> Any:
        """A value to ask from that leaves the top in the reply. None if none gets further."""
        if not self.values:
            return None
        first = 0 if self.after is None else bisect_right(self.values, self.after)
        if first < (below_top := bisect_left(self.values, self.top)):
            return self.values[first if lowest else below_top - 1]
        return self.top if self.has(self.after) and self.top > self.after else None

    def starts_above(self, other: "Page") -> bool:
        return not self.values or self.values[0] > other.values[0]

    def goes_above(self, other: "Page") -> bool:
        return bool(self.values and self.top > other.top)

    def is_smaller_than(self, other: "Page") -> bool:
        return self.fetched < other.fetched and not self.truncated

    def beyond(self, other: "Page") -> Iterator[Any]:
        """The values of its rows that the other lacks, lowest first."""
        place = bisect_left(other.values, self.values[0]) if self.values else 0
        for value in self.values:
            while place < len(other.values) and other.values[place] < value:
                place += 1
            if place < len(other.values) and other.values[place] == value:
                place += 1
            else:
                yield value


@dataclass(frozen=True)
class Span:
    """Rows of a page, among which are all that the host has of each of their values."""

    page: Page
    start: int
    stop: int

    def within(self, lowest: Any, highest: Any) -> "Span":
        """A `highest` of None sets no bound."""
        values, start, stop = self.page.values, self.start, self.stop
        stop = stop if highest is None else bisect_right(values, highest, start, stop)
        return Span(self.page, bisect_left(values, lowest, start, stop), stop)


_Asking = Generator[Any, Page, None]
"""Yields each value to ask from, and is sent the reply."""


class Scan:
    """Ask the host from `after`, and pass each reply to `receive`, until it `is_done`."""

    def __init__(self, host: str, column: str, order: QueryOrder, most_fetched: int) -> None:
        self._host = host
        self._column = column
        self._order = order
        self._limit = order.limit or math.inf
        self._asking: _Asking | None = None
        self._since: Any = None
        self._spans: list[Span] = []
        self.most_fetched = most_fetched
        """The host's largest reply so far. A fixed limit cannot have cut a smaller one."""
        self.after: Any = None
        """The value to ask from next."""
        self.reached: Any = None
        """The highest value from which the host will still give the rows of its top value."""
        self.is_done = False

    def receive(self, page: Page) -> list[Span]:
        """The rows that are now proved. Raises `Blocked` where going on would pass over some."""
        self._require_usable(page)
        try:
            if self._asking is None:
                self._asking, self._since = self._read(page), page.after
                self.after = next(self._asking)
            else:
                self.after = self._asking.send(page)
        except StopIteration:
            self.is_done = True
        spans, self._spans = self._spans, []
        return spans

    def _require_usable(self, page: Page) -> None:
        if page.truncated and not (self._order.by_cursor and page.came_in_order):
            raise self._stuck()
        if self._order.limit_is_unordered and self._is_cut(page):
            raise self._stuck()
        # A collation may differ, and the rows that seem old may be new.
        if isinstance(page.after, str) and page.values and page.values[0] < page.after:
            raise unusable(
                f"its column went down on '{self._host}'. A text cursor must rise in the order of "
                "its bytes, and the query must compare it with the cursor's parameter"
            )

    def _read(self, page: Page) -> _Asking:
        # Asking from the lowest value shows best whether a limit keeps the lowest rows.
        is_wary = page.fetched >= self.most_fetched and not page.truncated
        first_fetched = page.fetched
        while (step := page.step(lowest=is_wary)) is not None:
            following = yield step
            news = next(following.beyond(page), None)
            has_room = following.starts_above(page)
            is_smaller = following.is_smaller_than(page)
            is_end = has_room and is_smaller and news is None
            # A row came below the top, or the top is gone. A write can do that, or a bad limit.
            is_odd = (news is not None and news < page.top) or not (
                following.has(page.top) or following.truncated
            )
            may_be_cut = not is_smaller and (has_room or news is not None)
            if is_odd or (may_be_cut and not self._is_cut(page) and not self._is_cut(following)):
                again = yield page.after
                is_end |= self._had_only_grown(page, following, again)
            # From the lowest of these on, the following reply is the better one.
            bounds = [page.top, *following.values[-1:], *([] if news is None else [news])]
            self._take(page, below=min(bounds))
            is_wary &= page.after is None and not has_room  # `>=` had left nothing out
            page = following
            if is_end:
                self._take_all(page)
                break
        else:
            yield from self._read_last_value(page)
        self.most_fetched = max(self.most_fetched, first_fetched)

    def _had_only_grown(self, page: Page, following: Page, again: Page) -> bool:
        """Rows that were not in `page` came since, or it was cut. Its repeat tells which."""
        if not again.values:
            return False
        lacking = set(following.beyond(again))
        lies_below_cut = any(
            value < min(page.top, again.top) and value in lacking
            for value in following.beyond(page)
        )
        went_past_top = following.is_smaller_than(page) or following.goes_above(page)
        if lies_below_cut or (
            went_past_top and again.has(page.top) and not following.has(page.top)
        ):
            raise self._out_of_order()
        is_behind = any(value >= again.top for value in lacking)
        has_grown = next(again.beyond(page), None) is not None
        is_the_same = not has_grown and again.fetched == page.fetched <= following.fetched
        if (is_behind or is_the_same) and not again.truncated:
            self._limit = min(self._limit, again.fetched)
        looks_back = bool(following.values) and following.values[0] < following.after
        had_room = again.fetched > following.fetched or looks_back
        return had_room and not (is_behind or is_the_same or self._is_cut(following))

    def _read_last_value(self, page: Page) -> _Asking:
        """Nothing inside the page leads further, so the host is asked for what lies above it."""
        may_hide_a_cut = self._order.limit_is_unknown and page.fetched and not page.values
        if self._is_cut(page) or may_hide_a_cut:
            raise self._stuck()
        if not page.values:
            return
        above = _next_after(page.top) if page.has(page.after) else page.top
        if above is not None and (page.after is None or above > page.after):
            following = yield above
            if above == page.top and following.has(above):  # the query compares with `>=`
                self._take(page, below=above)
                yield from self._read(following)
                return
            is_as_full = following.starts_above(page) and not following.is_smaller_than(page)
            if following.goes_above(page) or is_as_full:
                again = yield page.after
                if again.step() is not None:  # rows are arriving, and the next poll takes the top
                    self._take(again, below=again.top)
                    return
                if again.truncated or (again.has(page.top) and again.fetched <= page.fetched):
                    raise self._stuck()
                page = again
        self._take_all(page)

    def _is_cut(self, page: Page) -> bool:
        return page.truncated or page.fetched >= self._limit

    def _take(self, page: Page, *, below: Any) -> None:
        stop = bisect_left(page.values, below)
        if (start := self._first_to_take(page)) < stop:
            self._spans.append(Span(page, start, stop))
            self.reached = page.values[stop - 1]
        if page.after is None or below >= page.after:
            self._since = below

    def _take_all(self, page: Page) -> None:
        if (start := self._first_to_take(page)) < len(page.values):
            self._spans.append(Span(page, start, len(page.values)))
            # Text has no next value, so a limit among the top's rows shows only from below them.
            if page.has(page.after) and not isinstance(page.top, str):
                self.reached = page.top
            elif start < (below_top := bisect_left(page.values, page.top)):
                self.reached = page.values[below_top - 1]

    def _first_to_take(self, page: Page) -> int:
        return 0 if self._since is None else bisect_left(page.values, self._since)

    def _stuck(self) -> Blocked:
        return Blocked(
            "cursor_stuck",
            f"The rows of '{self._host}' were cut short, and its cursor cannot move without "
            f"passing over some. End the query with `order by {self._column}`, and set `max_rows` "
            "and any limit above the number of rows that share one value, or are filtered out.",
        )

    def _out_of_order(self) -> Blocked:
        return Blocked(
            "cursor_stuck",
            f"Which rows '{self._host}' gives depends on where it is asked from, so its cursor "
            "cannot move without passing over some. A limit in a view, a function or an API must "
            f"keep the lowest values of '{self._column}', and a `dedupe` must name that column.",
        )


def _next_after(value: Any) -> Any:
    """None for text, where a made-up value might be no valid id or time."""
    match value:
        case datetime():
            return value + timedelta(microseconds=1) if value.date() < date.max else None
        case date():
            return value + timedelta(days=1) if value < date.max else None
        case Decimal():
            return value + Decimal(1).scaleb(int(value.as_tuple().exponent))
        case float():
            return math.nextafter(value, math.inf)
        case int():
            return value + 1
    return None
