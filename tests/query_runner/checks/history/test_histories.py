"""Histories on a real database, driven with made-up rows in place of a comparison's."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.checks.check_run import NOTHING_COMPARED
from headrace_query_runner.checks.history import history as history_module
from headrace_query_runner.checks.history import store as store_module
from headrace_query_runner.checks.history.acceptances import AcceptanceStore
from headrace_query_runner.checks.history.accepting import difference_in
from headrace_query_runner.checks.history.differences import Differences, entry_type
from headrace_query_runner.checks.history.entries import EntryReader, UnmatchedKeys
from headrace_query_runner.checks.history.fingerprints import Fingerprinter
from headrace_query_runner.checks.history.history import History
from headrace_query_runner.checks.history.retention import Retention
from headrace_query_runner.checks.history.run_history import Past, RunHistory
from headrace_query_runner.checks.history.store import TrackStore
from headrace_query_runner.checks.history.tracks import Basis
from headrace_query_runner.checks.unverifiable_keys import UnverifiableKeys
from headrace_query_runner.results import kept_rows
from headrace_query_runner.results.kept_rows import KeptRows
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.records.store import RecordStore, StoredRun, new_run_id
from headrace_query_runner.schedules.notifications import NotificationState, after_run
from headrace_query_runner.schedules.scheduled_run import ScheduledRun
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.state import tables
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.checks.acceptances import Acceptance
from headrace_shared.models.checks.check import Check
from headrace_shared.models.internal.changes import Changes
from headrace_shared.models.internal.resolved import ResolvedCheck, ResolvedJoin
from headrace_shared.models.runs import RunRecord, RunRequest, SentRequest
from headrace_shared.state.database import DatabaseUnavailable, open_database

START = datetime(2026, 3, 1, tzinfo=UTC)
NOTHING = Differences(np.zeros(0, entry_type(2)), keys_repeat=False)


def unmatched(differences):
    """`differences` has the first source's value for each key. The second's is always 0."""
    count = len(differences)
    columns = {
        "host": pa.array([host for host, _ in differences], pa.int64()),
        "id": pa.array([id for _, id in differences], pa.int64()),
        "reason": pa.repeat("different", count),
        "detail": pa.repeat("", count),
        "a.n": pa.array(differences.values(), pa.int64()),
        "b.n": pa.repeat(0, count),
    }
    return pa.table(columns | dict.fromkeys(["a._rows", "b._rows"], pa.repeat(1, count)))


def mismatch(differences):
    return NOTHING_COMPARED.model_copy(
        update={"verdict": "mismatch", "different": len(differences)}
    )


KEYS = st.tuples(st.integers(0, 2), st.integers(0, 3))
DAYS = st.tuples(st.dictionaries(KEYS, st.integers(1, 2)), st.sets(st.integers(0, 2), max_size=2))


@given(st.lists(DAYS, max_size=6), st.sampled_from([2, 5, 100]))
def test_labels_and_counts_are_those_of_remembering_every_row_or_else_null(days, limit):
    known, model = NOTHING, {}
    for truth, down in days:
        shown = {key: value for key, value in truth.items() if key[0] not in down}
        outage = {"a": UnverifiableKeys("host", pa.chunked_array([list(down)]))} if down else {}
        layout, hosts = UnmatchedKeys(["host", "id"], is_aggregated=False), {"a": "host", "b": None}
        reader = EntryReader(Fingerprinter(b"secret"), layout, hosts, outage)
        history = RunHistory(reader, Past(known, NOTHING, limit, START, None))
        rows = unmatched(shown)
        parts = [history.label(rows.slice(start, 3)) for start in range(0, len(rows) + 1, 3)]
        counts = asyncio.run(history.finish(mismatch(shown)))

        labels = pa.concat_tables(parts)["change"].to_pylist()
        expected = ["persisting" if model.get(key) == n else "new" for key, n in shown.items()]
        gone = [key for key in model if key not in shown and key[0] not in down]
        pairs = [*zip(labels, expected, strict=True), (counts.resolved, len(gone))]
        pairs += [(getattr(counts, name), expected.count(name)) for name in ("new", "persisting")]
        assert all(got == right or (got is None and not known.is_whole) for got, right in pairs)

        model = {key: value for key, value in model.items() if key not in gone} | shown
        known = history.remembered_after(known, is_overtaken=False)
        assert len(known) <= limit
        assert known.is_whole or down or len(model) > limit


class Runner:
    def __init__(self, database, settings):
        self.database, self.tracks, self.rows = database, TrackStore(database), KeptRows(database)
        self.acceptances = AcceptanceStore(database)
        self.settings, self.basis = settings, None
        self.history = History(settings, self.tracks, self.acceptances, self.rows)

    async def run(self, differences, day, *, by="someone", meanwhile=None, area="x", **fields):
        """`meanwhile` is awaited after the comparison, and before the run ends."""
        source = {"connection": "db", "query": "select {{ area }}", "parameters": {"area": {}}}
        compare = {"keys": ["host", "id"], "values": [{"column": "n"}]}
        check = Check(sources={"a": source, "b": source}, compare=compare, **fields)
        self.basis = Basis.of("id", check, self.settings)
        sources = {
            name: ResolvedJoin(reference=None, source=each, variables={}, inputs={})
            for name, each in check.sources.items()
        }
        resolved = ResolvedCheck(id="id", name="check", check=check, sources=sources)

        async def execute(run):
            history = await self.history.open(run, resolved, {})
            rows = history.label(unmatched(differences))
            run.update_record(comparison=await history.finish(mismatch(differences)))
            if meanwhile:
                await meanwhile()
            return rows

        now, request = at(day), RunRequest(check="check", values={"area": area})
        plan = RunPlan(execute, "identity", frozenset(["db"]), SentRequest(time_zone="UTC"))
        plan = self.history.tracked(plan, resolved, request, now)
        record = RunRecord(
            id=new_run_id(now),
            source=None,
            check="check",
            author=by,
            status="succeeded",
            complete=True,
            started_at=now,
            request=plan.request,
            row_count=len(differences),
        )
        run = LiveRun(record, plan, None)
        run.table = await plan.execute(run)
        return run

    async def changes(self, *arguments, **options):
        run = await self.run(*arguments, **options)
        return Counter(run.table["change"].to_pylist())


def at(day):
    return START + timedelta(days=day)


@asynccontextmanager
async def opened(tmp_path, database_url=None, service_key="k" * 32):
    settings = QueryRunnerSettings(
        data_dir=tmp_path, database_url=database_url, service_key=service_key
    )
    async with open_database("query-runner", settings, tables.MIGRATIONS) as database:
        yield Runner(database, settings)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
async def runner(request, tmp_path):
    url = None
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").create_database().url
    async with opened(tmp_path, url) as runner:
        yield runner


ONE, TWO = {(1, 1): 1}, {(1, 2): 1}


async def test_of_two_runs_at_once_the_one_that_started_later_is_remembered(runner):
    await runner.run(ONE, 1, meanwhile=lambda: runner.run(TWO, 2))
    assert await runner.changes(TWO, 3) == {"persisting": 1}
    await runner.run(ONE, 5, meanwhile=lambda: runner.run(TWO, 4))
    assert await runner.changes(ONE, 6) == {"persisting": 1}

    async def cancelled():
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await runner.run({}, 7, meanwhile=cancelled)
    assert await runner.changes(ONE, 8) == {"persisting": 1}


async def test_other_runs_do_not_change_what_is_new_to_the_schedule(runner):
    both = ONE | TWO
    await runner.run(ONE, 1, by=SYSTEM.user)
    await runner.run(both, 2)
    third = await runner.run(both, 3, by=SYSTEM.user, meanwhile=lambda: runner.run(both, 4))
    assert (third.record.comparison.new, third.first_scheduled) == (0, {at(1): 1, at(3): 1})
    assert (await runner.run(both, 5, by=SYSTEM.user)).first_scheduled == third.first_scheduled


async def calls(runner, days):
    """Makes a scheduled run for each day's differences, and gives the calls by day."""
    state, made = NotificationState(), {}
    for day, differences in enumerate(days):
        if callable(differences):
            differences = await differences()
        run = await runner.run(differences, day, by=SYSTEM.user)
        state, call = after_run(state, ScheduledRun.of(run).outcome, 1)
        state = NotificationState.model_validate_json(state.model_dump_json())
        made |= {day: call.new_differences} if call else {}
    return made


async def test_past_the_limit_only_a_change_calls_the_webhook(tmp_path, monkeypatch):
    monkeypatch.setattr(history_module, "MAX_FINGERPRINTS", 20)
    many = {(1, id): 1 for id in range(25)}
    each_changed = [many | {(1, id): 2 for id in range(last + 1)} for last in range(25)]
    few = dict(list(many.items())[:9])
    async with opened(tmp_path) as runner:
        made = await calls(runner, [many] * 3 + each_changed + each_changed[-1:] + [few] * 3)
    assert made == {0: 25, **dict.fromkeys(range(3, 28)), 29: None}


async def test_the_end_of_an_acceptance_calls_although_another_difference_is_resolved(runner):
    three = {(1, 3): 1}

    async def accept():
        run = await runner.tracks.find_run(runner.basis, None)
        entries = await difference_in(run, {"host": 1, "id": 1}, runner.basis, runner.tracks)
        fields = {"key": {}, "note": "", "until": None, "accepted_by": "x", "accepted_at": START}
        await runner.acceptances.put(Acceptance(id="a", run_id=run.id, **fields), run, entries)
        return ONE | TWO | three

    async def withdraw():
        await runner.acceptances.delete("a")
        return ONE | three

    assert await calls(runner, [ONE | TWO | three, accept, withdraw, ONE | three]) == {0: 3, 2: 1}


async def test_a_run_writes_only_the_parts_that_it_changed(runner):
    written = []

    def note(_connection, _cursor, statement, values, _context, is_many):
        if statement.startswith("INSERT INTO query_runner_fingerprints"):
            written.append(len(values) if is_many else 1)

    many = {(1, id): 1 for id in range(2000)}
    await runner.run(many, 1, by=SYSTEM.user)
    sa.event.listen(runner.database._engine.sync_engine, "before_cursor_execute", note)
    await runner.run(dict(reversed(many.items())), 2, by=SYSTEM.user)
    assert written == []
    await runner.run(many | {(1, 1): 2}, 3)
    assert written == [1]


async def test_old_tracks_are_purged_but_for_the_latest_and_the_latest_scheduled(runner):
    for day, (area, by) in enumerate(
        [("a", SYSTEM.user), ("b", SYSTEM.user), ("c", "x"), ("d", "x")]
    ):
        await runner.run(ONE, day, area=area, by=by)
    await runner.tracks.purge(at(100))
    found = [await runner.changes(ONE, 100, area=area) for area in "abcd"]
    assert found == [{"new": 1}, {"persisting": 1}] * 2


async def test_the_oldest_tracks_are_purged_once_a_history_is_too_large(runner, monkeypatch):
    monkeypatch.setattr(store_module, "MAX_BYTES_PER_CHECK", 2 * entry_type(2).itemsize)
    for day, area in enumerate("abcd"):
        await runner.run(ONE, day, area=area)
    await runner.tracks.purge(START)
    found = [await runner.changes(ONE, 9, area=area) for area in "abcd"]
    assert found == [{"new": 1}] * 2 + [{"persisting": 1}] * 2


async def test_kept_rows_are_read_by_the_page_and_keep_their_record_until_they_expire(
    runner, monkeypatch
):
    monkeypatch.setattr(kept_rows, "PART_MB", 1)
    run = await runner.run({(1, id): id for id in range(40_000)}, 0, keep_differences_days=90)
    records = RecordStore(runner.database)
    records.put(StoredRun(run.record, {"db"}, "identity", "url"))
    await records.flush()
    for offset, limit, parts in [(0, None, 3), (30_000, 5, 1), (100, 20_000, 2), (10**6, 5, 1)]:
        page = await runner.rows.find(run.record, offset, limit)
        rows = (await runner.rows.load(page)).slice(page.offset, limit)
        assert (len(page.parts), rows) == (parts, run.table.slice(offset, limit))

    retention = Retention(runner.tracks, runner.acceptances, runner.rows, unused_days=30)
    retention.apply(Changes[Check](revision="1", keep_differences_days={"id": 90}))
    for day, is_kept in [(89, True), (91, False)]:
        await retention.purge(at(day))
        await records.delete_started_before(at(day - 30))
        found = await runner.rows.find(run.record, 0, 1), await records.get(run.record.id)
        assert list(map(bool, found)) == [is_kept] * 2


async def test_past_the_limit_a_run_says_what_it_cannot_tell(tmp_path, monkeypatch):
    monkeypatch.setattr(history_module, "MAX_FINGERPRINTS", 20)
    many = {(1, id): 1 for id in range(25)}
    async with opened(tmp_path) as runner:
        assert (await runner.run(many, 1)).record.comparison.new == 25
        run = await runner.run(many, 2)
    assert Counter(run.table["change"].to_pylist()) == {"persisting": 10, None: 15}
    assert (run.record.comparison.new, run.record.warning_codes) == (None, ["history_full"])


async def test_another_service_key_starts_the_history_again(tmp_path):
    async with opened(tmp_path) as runner:
        await runner.run(ONE, 1)
    async with opened(tmp_path, service_key="another key" * 3) as runner:
        record = (await runner.run(ONE, 2)).record
    assert (record.comparison.new, record.comparison.resolved) == (1, 0)
    assert record.warning_codes == ["history_restarted"]


async def test_without_its_database_a_check_still_has_a_verdict(tmp_path, monkeypatch):
    async def down(*_):
        raise DatabaseUnavailable

    async with opened(tmp_path) as runner:
        monkeypatch.setattr(runner.tracks, "load", down)
        run = await runner.run(ONE, 1)
    comparison = run.record.comparison
    assert (comparison.verdict, comparison.new, comparison.resolved) == ("mismatch", None, None)
    assert (run.table["change"].null_count, run.record.warning_codes) == (
        1,
        ["history_unavailable"],
    )
