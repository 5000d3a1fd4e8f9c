"""Counting a body's values, validating a large one, and sharing the memory for bodies."""

import asyncio
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request

from headrace_catalog.store.kinds import KINDS
from headrace_shared.core.errors import Invalid, TooManyRequests, TooSlow, Unavailable
from headrace_shared.core.identity import Caller
from headrace_shared.core.settings import MB, Settings
from headrace_shared.http import bodies, json_counts
from headrace_shared.http.body_memory import BodyMemory, FairPool
from headrace_shared.http.fail_fast import fail_fast_validator
from headrace_shared.http.json_counts import count_messages, count_values
from headrace_shared.http.validation import validated
from headrace_shared.models.sources.members import Location
from headrace_shared.models.sources.source import LibraryCollection
from tests.support.furnishing import definitions

TEXT = st.text('\\",[]{} aé', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)
SLICES = st.integers(1, 9)


def values_in(node):
    if not isinstance(node, dict | list):
        return 1
    return 1 + (sum(map(values_in, node.values() if isinstance(node, dict) else node)) or 1)


@settings(derandomize=True, deadline=None)
@given(VALUES, SLICES)
def test_values_are_counted_exactly_wherever_a_slice_ends(value, slice_bytes):
    body, count = json.dumps(value).encode(), values_in(value)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_counts, "SLICE_BYTES", slice_bytes)
        assert count_values(body, count) == count
        assert count_values(body, count - 1) > count - 1


@pytest.mark.slow
@settings(derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(TEXT, VALUES, max_size=3) | TEXT), SLICES, st.booleans())
def test_messages_are_counted_exactly_whatever_they_hold(messages, slice_bytes, is_array):
    text = json.dumps(messages, indent=1) if is_array else "\n".join(map(json.dumps, messages))
    body = f" {text}".encode("utf-8-sig")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_counts, "SLICE_BYTES", slice_bytes)
        assert count_messages(body, len(messages)) == len(messages)


@pytest.mark.parametrize("message", [b"1 ", b"true", b'""', b"-1", b"{}"])
def test_messages_with_nothing_between_them_are_all_counted(message):
    assert count_messages(message * 101, 100) > 100


def test_failing_fast_gives_the_same_document_of_every_kind():
    broker = {"type": "kafka", "bootstrap_servers": "127.0.0.1:9092"}
    adapters = {kind.path: kind.adapter for kind in KINDS}
    for path, body in definitions("n", broker, broker).items():
        adapter = adapters[path.rpartition("/")[0]]
        assert fail_fast_validator(adapter).validate_python(body) == adapter.validate_python(body)


@pytest.mark.parametrize(("members", "mistakes"), [(5, 5), (5000, 1)])
def test_only_a_small_body_is_told_all_its_mistakes(members, mistakes):
    with pytest.raises(Invalid) as refusal:
        validated(TypeAdapter(LibraryCollection), {"hosts": [{}] * members})
    assert len(refusal.value.errors) == mistakes


def test_pydantics_private_argument_makes_a_nested_model_fail_fast():
    adapter = TypeAdapter(list[Location])
    with pytest.raises(ValidationError) as refusal:
        fail_fast_validator(adapter).validate_python([{"properties": {"a": [], "b": []}}])
    assert refusal.value.error_count() == 1


class Requests:
    """Each holds its memory until it is ended."""

    def __init__(self, pool):
        self.pool, self.served, self._tasks = pool, [], {}

    async def start(self, name, nbytes):
        async def hold():
            async with self.pool.reserve(name[0], nbytes):
                self.served.append(name)
                await asyncio.Event().wait()

        self._tasks[name] = asyncio.create_task(hold())
        await asyncio.sleep(0)

    async def end(self, *names):
        for name in names or list(self._tasks):
            self._tasks[name].cancel()
            await asyncio.gather(self._tasks.pop(name), return_exceptions=True)
        await asyncio.sleep(0)


async def test_one_user_gets_half_and_freed_memory_goes_to_who_has_least():
    requests = Requests(FairPool(100))
    for name, nbytes in {"a1": 25, "a2": 25, "a3": 25, "b1": 999, "c1": 50}.items():
        await requests.start(name, nbytes)
    assert requests.served == ["a1", "a2", "b1"]
    await requests.end("a1")
    assert requests.served == ["a1", "a2", "b1"]  # a3 would fit, but c has nothing yet
    await requests.end("b1")
    assert requests.served[3:] == ["c1", "a3"]
    await requests.end()


async def test_a_wait_that_is_too_long_says_whose_requests_are_in_the_way():
    pool = FairPool(100, wait_seconds=0.01)
    async with AsyncExitStack() as held:
        for user in "ab":
            await held.enter_async_context(pool.reserve(user, 50))
        for user, refusal in ("a", TooManyRequests), ("c", Unavailable):
            with pytest.raises(refusal, match="HEADRACE_BODY_MEMORY_MB"):
                await held.enter_async_context(pool.reserve(user, 1))
    async with pool.reserve("a", 50), pool.reserve("c", 50):
        pass


async def test_a_sender_that_stalls_is_refused_and_loses_its_memory(monkeypatch):
    monkeypatch.setattr(bodies, "GRACE_SECONDS", 0)
    state = SimpleNamespace(settings=Settings(service_key="k" * 16), body_memory=BodyMemory(MB))
    scope = {"type": "http", "headers": [], "caller": Caller("a")}
    arrivals = asyncio.Queue()
    request = Request(scope | {"app": SimpleNamespace(state=state)}, arrivals.get)
    arrivals.put_nowait({"type": "http.request", "body": b" " * 20_000, "more_body": True})

    with pytest.raises(TooSlow):
        async with bodies.received_body(request, "values"):
            pass
    async with state.body_memory.arriving.reserve("a", MB):
        pass
