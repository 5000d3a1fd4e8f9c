from datetime import UTC, datetime

import pytest

from headrace_query_runner.checks.unverifiable_keys import unverifiable_keys_of
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.internal.resolved import ResolvedMember, ResolvedSource
from headrace_shared.models.runs import HostOutcome, RunRecord
from headrace_shared.models.sources.source import Source

RENAME = {"op": "rename", "column": "_source", "to": "store"}


@pytest.fixture
def unverifiable(in_sandbox):
    """Of a fleet of the stores 17 and 18, of which 18 gave only some rows, or none."""

    def find(reasons=("hosts_missing",), has_own_label=True, **fields):
        members = [
            ResolvedMember(label=label, member=None, has_own_label=has_own_label)
            for label in ("17", "18")
        ]
        source = Source(**{"connection": "db", "query": "select 1", **fields})
        resolved = ResolvedSource.model_construct(source=source, members=members)
        answered = HostOutcome(
            host="17", outcome="answered", row_count=1, duration_ms=1, error=None
        )
        cut_short = answered.model_copy(update={"host": "18", "truncated": True})
        record = RunRecord(
            id="1",
            author="admin",
            status="partial",
            complete=False,
            incomplete_reasons=reasons,
            started_at=datetime.now(UTC),
            hosts=[answered, cut_short] if "truncated" in reasons else [answered],
        )
        notices = [Notice(next(c for c in Code if c.effect == each), "") for each in reasons]
        keys = ["sku", "store", "_source"]
        return in_sandbox(
            lambda sandbox: unverifiable_keys_of(resolved, record, notices, keys, sandbox)
        )

    return find


@pytest.mark.parametrize(
    ("fields", "key", "value"),
    [
        ({}, "_source", "18"),
        ({"reasons": ["truncated"]}, "_source", "18"),
        (
            {"normalise": [RENAME, {"op": "cast", "column": "store", "type": "integer"}]},
            "store",
            18,
        ),
        ({"normalise": [{"op": "pad", "column": "_source", "length": 3}]}, "_source", "018"),
        ({"normalise": [{"op": "dedupe", "columns": ["_source", "sku"]}]}, "_source", "18"),
        ({"normalise": [{"op": "derive", "column": "x", "expression": "1"}]}, "_source", "18"),
        ({"summarise": "select _source as store, sum(qty) from data group by 1"}, "store", "18"),
        ({"summarise": "select * from data d where day = {{ day }};"}, "_source", "18"),
        ({"summarise": "select d._source, max(x) from data d group by all"}, "_source", "18"),
    ],
)
def test_only_the_silent_hosts_keys_are_in_doubt(unverifiable, fields, key, value):
    found = unverifiable(**fields)
    assert (found.key, found.values.to_pylist()) == (key, [value])


@pytest.mark.parametrize(
    "fields",
    [
        {"reasons": ["hosts_missing", "sampled"]},
        {"has_own_label": False},
        {"normalise": [{"op": "drop", "columns": ["_source"]}]},
        {"normalise": [{**RENAME, "to": "host"}, {"op": "rename", "column": "x", "to": "store"}]},
        {"normalise": [{"op": "cast", "column": "_source", "type": "date"}]},
        {"normalise": [{"op": "dedupe", "columns": ["sku"]}]},
        {"normalise": [{"op": "derive", "column": "_source", "expression": "sku"}]},
        {"normalise": [{"op": "derive", "column": "x", "expression": "qty / sum(qty) over ()"}]},
        {"normalise": [{"op": "derive", "column": "x", "expression": "(from data select max(x))"}]},
        {"summarise": "select max(_source) as store, sku from data group by sku"},
        {"summarise": "select sku as store, _source as store from data"},
        {"summarise": "select * from data order by qty limit 10"},
        {"summarise": "select * replace (sku as _source) from data"},
        {"summarise": "select distinct on (sku) _source, sku from data"},
        {"summarise": "select _source, sum(qty) from data group by rollup (_source)"},
        {"summarise": "select a._source, b.qty from data a join data b using (sku)"},
        {"summarise": "select _source from data where qty > (select avg(qty) from data)"},
        {"summarise": "select _source from data d(sku, _source)"},
        {"summarise": "select _source from data", "reasons": ["truncated"]},
    ],
)
def test_any_key_is_in_doubt_when_hosts_rows_may_have_mixed(unverifiable, fields):
    assert unverifiable(**fields).key is None


@pytest.mark.parametrize(
    ("fields", "stand"),
    [
        ({"normalise": [{"op": "dedupe"}, RENAME]}, True),
        ({"normalise": [{"op": "dedupe", "columns": ["sku"]}]}, False),
        ({"summarise": "select sku from data group by sku having count(*) < 2"}, False),
        ({"reasons": ["sampled"]}, False),
    ],
)
def test_the_rows_that_came_stand_unless_they_depend_on_the_others(unverifiable, fields, stand):
    assert unverifiable(**fields).rows_are_valid == stand


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("select sku, sum(qty) from sales group by sku", None),
        ("select _source, sum(qty) from sales group by 1 order by 2 limit 1", None),
        ("select _source as store, sum(qty) from sales group by 1", "store"),
    ],
)
def test_a_combined_total_is_in_doubt_unless_it_is_one_hosts(unverifiable, query, key):
    found = unverifiable(query=query, combine=True)
    assert (found.key, found.rows_are_valid) == (key, False)
