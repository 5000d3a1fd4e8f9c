from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from types import SimpleNamespace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_query_runner.drivers.base import FetchStopped
from headrace_query_runner.fetch.budget import FetchBudget, HostRows
from headrace_query_runner.results.memory import LOAN, SHARE, ResultMemory
from headrace_shared.core.errors import TooManyRequests, Unavailable

CAP = 100

moves = st.tuples(
    st.sampled_from(["start", "grow", "grow", "end", "end", "read", "stop reading"]),
    st.integers(0, 7),
    st.integers(1, 45),
)


@dataclass(eq=False)
class Result:
    """What the policy should know of one run."""

    identity: str
    nbytes: int = 0
    is_running: bool = True
    is_superseded: bool = False
    readers: list = field(default_factory=list)


class Policy(SimpleNamespace):
    """The memory beside a plain account of the same results, oldest first."""

    def start(self, choice, _):
        result = Result(f"source {choice % 3}")
        result.reservation = self.memory.reserve(f"user {choice % 2}", lambda: self.leave(result))
        self.results.append(result)

    def grow(self, choice, nbytes):
        if result := self.pick(choice, lambda each: each.is_running):
            nbytes = min(nbytes, result.reservation.available_bytes)
            result.nbytes += nbytes
            result.reservation.grow(nbytes)

    def end(self, choice, _):
        if result := self.pick(choice, lambda each: each.is_running):
            self.results.remove(result)
            for other in self.results:
                other.is_superseded |= other.identity == result.identity and not other.is_running
            self.results.append(result)
            result.is_running = False
            self.memory.retain(result.reservation, result.identity)

    def read(self, choice, _):
        if result := self.pick(choice, lambda each: True):
            result.readers.append(reader := ExitStack())
            reader.enter_context(self.memory.pinned_for_author(result.reservation))

    def stop_reading(self, choice, _):
        if result := self.pick(choice, lambda each: each.readers):
            result.readers.pop().close()

    def pick(self, choice, condition):
        fitting = list(filter(condition, self.results))
        return fitting[choice % len(fitting)] if fitting else None

    def leave(self, result):
        idle = [each for each in self.results if not each.is_running and not each.readers]
        assert sum(each.nbytes for each in self.results) > CAP, "it left with room to spare"
        assert result in ([each for each in idle if each.is_superseded] or idle[:1])
        self.results.remove(result)


@pytest.mark.slow
@given(st.lists(moves, min_size=60, max_size=120))
def test_the_cap_holds_and_results_leave_superseded_first_then_oldest(script):
    policy = Policy(memory=ResultMemory(CAP), results=[])

    for move, choice, nbytes in script:
        getattr(policy, move.replace(" ", "_"))(choice, nbytes)

        busy = [each for each in policy.results if each.is_running or each.readers]
        assert policy.memory.held_bytes == sum(each.nbytes for each in policy.results) <= CAP
        assert policy.memory.pinned_bytes == sum(each.nbytes for each in busy)


greed = st.tuples(
    st.sampled_from(["run", "run and end", "download", "download", "stop"]),
    st.integers(0, 30),
    st.sampled_from([10, 90, 99, 101, 3000, 12_000]),
)


@pytest.mark.slow
@settings(max_examples=50)
@given(script=st.lists(greed, min_size=40, max_size=120), hog_count=st.integers(1, 8))
def test_whatever_a_few_users_pin_another_has_room(script, hog_count):
    memory, results, downloads = ResultMemory(25_600), [], []
    loan = memory.cap_bytes * LOAN

    def run(user, nbytes):
        memory.require_available(user, 1)
        reservation = memory.reserve(user, lambda: results.remove(reservation))
        reservation.grow(min(nbytes, reservation.available_bytes))
        return reservation

    for number, (move, choice, nbytes) in enumerate(script):
        user = f"hog {choice % hog_count}"
        with suppress(TooManyRequests, Unavailable):
            if move == "run":
                run(user, nbytes)
            elif move == "run and end":
                results.append(run(user, nbytes))
                memory.retain(results[-1], str(number))
            elif move == "download" and results:
                downloads.append(download := ExitStack())
                download.enter_context(
                    memory.pinned_for_download(results[choice % len(results)], user, 30)
                )
            elif move == "stop" and downloads:
                downloads.pop(choice % len(downloads)).close()

        assert memory.held_bytes <= memory.cap_bytes
        assert hog_count > 1 or memory.pinned_bytes <= memory.cap_bytes * SHARE + loan
        assert memory.reserve("modest", list).available_bytes >= loan


@given(
    arrivals=st.lists(st.tuples(st.integers(0, 2), st.lists(st.text(max_size=40), max_size=9))),
    max_rows=st.integers(1, 30),
    max_bytes=st.integers(1, 600),
)
def test_a_fetch_keeps_within_its_caps_and_says_when_it_left_rows_out(
    arrivals, max_rows, max_bytes
):
    memory = ResultMemory(500)
    budget = FetchBudget(max_rows, max_bytes, memory.reserve("ada", list))
    hosts = [(HostRows(budget, "host"), []) for _ in range(3)]

    for host, texts in arrivals:
        sink, sent = hosts[host]
        sent += texts
        try:
            sink.add(pa.table({"x": pa.array(texts, pa.string())}))
        except FetchStopped:
            assert sink.is_truncated

    assert sum(sink.row_count for sink, _ in hosts) == budget.row_count <= max_rows
    assert memory.held_bytes <= min(max_bytes, 500)
    for sink, sent in hosts:
        kept = [text for table in sink.tables for text in table["x"].to_pylist()]
        assert kept == sent[: sink.row_count]
        assert (kept != sent) == sink.is_truncated


def test_a_host_that_fails_gives_its_room_back():
    memory = ResultMemory(1000)
    budget = FetchBudget(3, 1000, memory.reserve("ada", list))
    failing, other = HostRows(budget, None), HostRows(budget, None)
    failing.add(pa.table({"x": [1, 2, 3]}))
    assert other.rows_wanted == 4  # or a limit sent now would hide rows that fit later

    failing.discard()

    assert memory.held_bytes == 0
    other.add(pa.table({"x": [1, 2, 3]}))
    with pytest.raises(FetchStopped):
        other.add(pa.table({"x": [4]}))
