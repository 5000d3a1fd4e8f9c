"""Columns from events, and events into columns."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_shared.models.streams.columns import leaves
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.schema.retyping import only_untyped_fields_changed
from tests.stream_window.simulation import Simulation

MISTYPED = object()

KEYS = st.sampled_from(["a", "A", "a_1", "a.b", "_key", "é", " ", "f0"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**40), 10**40)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
EVENTS = st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=5)


def schema(stream):
    return [column.model_dump() for column in stream.snapshot.columns]


def assert_holds(columns, row, event, *, or_null=False):
    for column in columns:
        held, given = row[column.name], event.get(column.keys[0])
        if held is None:
            assert given is None or or_null
        elif column.fields:
            assert_holds(column.fields, held, given, or_null=or_null)
        elif column.type == "json" or (column.type == "text" and not isinstance(given, str)):
            assert json.loads(held) == given
        elif column.type == "decimal":
            assert held == Decimal(str(given))
        else:
            assert held in (given, isinstance(given, float) and Decimal(str(given)))


@pytest.mark.slow
@given(EVENTS, EVENTS)
def test_the_first_second_loses_nothing_and_later_ones_change_no_value(first, later):
    stream = Simulation().flush(first)
    inferred = stream.snapshot.inferred
    assert (stream.status.mistyped, stream.status.ignored_fields) == (0, [])
    Stream(connection="bus", topic="clicks", columns=schema(stream))

    rows = stream.flush(later).rows()
    assert only_untyped_fields_changed(inferred, stream.snapshot.inferred)
    columns = stream.snapshot.columns
    for position, (row, event) in enumerate(zip(rows, first + later, strict=True)):
        assert_holds(columns, row, event, or_null=position >= len(first) and stream.status.mistyped)


@pytest.mark.slow
@given(st.lists(st.binary(max_size=12) | st.text('{}[]":,a1 \\u', max_size=9).map(str.encode)))
def test_no_bytes_spoil_their_neighbours(junk):
    stream = Simulation().flush([{"n": 1}, *junk, {"n": 2}])
    assert [row["n"] for row in stream.rows() if row["n"]] == [1, 2]


@pytest.mark.parametrize(
    "message",
    [
        b'{"n":1}{"n":2}',
        b'{"n":NaN}',
        b'{"n":1,"unread":"\xff"}',
        b'{"n":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        b"null",
        b'"text"',
    ],
    ids=lambda message: str(message[:20]),
)
def test_these_are_malformed(message):
    status = Simulation().flush([{"n": 1}, message]).flush([message]).status
    assert (status.kept, status.malformed, status.mistyped) == (1, 2, 0)


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("integer", "0.4", MISTYPED),
        ("integer", "1.7", MISTYPED),
        ("integer", "3.0", 3),
        ("integer", "1e3", 1000),
        ("integer", "1e999999999999999999999", MISTYPED),
        ("integer", '"3"', MISTYPED),
        ("integer", "true", MISTYPED),
        ("integer", "9007199254740995", 9007199254740995),
        ("integer", "9223372036854775808", MISTYPED),
        ("float", "3", 3.0),
        ("float", "9007199254740995", MISTYPED),
        ("float", "1e999", MISTYPED),
        ("decimal", "98765432.9876543219", Decimal("98765432.9876543219")),
        ("decimal", '"2.50"', Decimal("2.5")),
        ("decimal", "0.00000000001", MISTYPED),
        ("decimal", "1e30", MISTYPED),
        ("decimal", "1e999999999999999999999", MISTYPED),
        ("decimal", '"NaN"', MISTYPED),
        ("text", "1.50", "1.50"),
        ("text", "[1]", MISTYPED),
        ("boolean", "1", MISTYPED),
        ("date", '"2026-02-03"', date(2026, 2, 3)),
        ("date", '"2026-02-30"', MISTYPED),
        ("timestamptz", '"2026-02-03T05:00:00+01:00"', datetime(2026, 2, 3, 4, tzinfo=UTC)),
        ("timestamptz", '"2026-02-03T05:00:00"', MISTYPED),
        (
            "timestamptz",
            '"1969-12-31T23:59:59.5Z"',
            datetime(1969, 12, 31, 23, 59, 59, 500000, UTC),
        ),
        ("timestamptz", '"2026-02-29T05:00:00Z"', MISTYPED),
        ("timestamptz", '"0000-01-01T00:00:00Z"', MISTYPED),
        ("timestamptz", '"2026-02-03T24:00:00Z"', MISTYPED),
        ("timestamp", '"2026-02-03T23:59:60"', MISTYPED),
        ("timestamp", '"2026-02-03"', MISTYPED),
        ("timestamp", '"9999-12-31T23:59:59.999999"', datetime.max),
        ("timestamp", '"2026-02-03 05:00:00"', datetime(2026, 2, 3, 5)),
        ("timestamp", '"2026-02-03T05:00:00Z"', MISTYPED),
        ("timestamp", '"2026-12-31T23:59:59.9999999"', datetime(2026, 12, 31, 23, 59, 59, 999999)),
        ("time", '"23:59:59.999999999"', time.max),
        ("time", "5", MISTYPED),
        ("binary", '"/wA="', b"\xff\0"),
        ("json", "[1.10]", "[1.10]"),
        ("json", "null", None),
    ],
)
def test_a_value_is_read_exactly_or_counted(kind, given, expected):
    stream = Simulation(columns=[{"name": "v", "type": kind}])
    stream.flush([b'{"v": %b}' % given.encode(), b'{"v": %b , "new": 1}' % given.encode()])
    assert [row["v"] for row in stream.rows()] == [None if expected is MISTYPED else expected] * 2
    assert stream.status.mistyped == (2 if expected is MISTYPED else 0)


def test_a_byte_order_mark_is_passed_over():
    stream = Simulation().flush([b'\xef\xbb\xbf{"n":1}'])
    assert stream.rows()[0]["n"] == 1


def test_a_column_can_read_a_path():
    columns = [
        {"name": "store", "type": "integer", "field": "shop.id"},
        {"name": "dotted", "type": "integer", "field": ["shop.id"]},
    ]
    stream = Simulation(columns=columns)
    stream.flush([{"shop": {"id": 1, "city": "Oslo"}, "shop.id": 2}, {"shop": 5}, {}])
    assert [(row["store"], row["dotted"]) for row in stream.rows()] == [(1, 2), *[(None, None)] * 2]
    assert (stream.status.ignored_fields, stream.span.mistyped_columns) == (
        ["shop.city"],
        {"store"},
    )


def test_fields_past_the_limits_are_listed_or_kept_as_json():
    wide = {"map": {f"k{n}": n for n in range(101)}, 'q"': 1} | {f"c{n}": n for n in range(500)}
    stream = Simulation({"stream_max_columns": 110}).flush([wide]).flush([wide])
    assert schema(stream)[0] == {"name": "map", "type": "json"}
    assert len(schema(stream)) <= 110
    assert (stream.status.kept, len(stream.status.ignored_fields)) == (2, 200)


def test_inferring_again_adds_and_widens_and_restarts_the_window_only_for_a_change():
    stream = Simulation().flush([{"n": 1, "old": True, "later": None}])
    stream.state.infer()
    assert stream.status.window.rows == 1

    stream.flush([{"n": 0.5, "new": "x", "later": "y"}]).state.infer()
    types = {column["name"]: column["type"] for column in schema(stream)}
    assert types == {"n": "float", "old": "boolean", "later": "text", "new": "text"}
    assert (stream.status.window.rows, stream.status.ignored_fields) == (0, [])


def test_freezing_the_inferred_columns_keeps_the_window():
    stream = Simulation().flush([{"id": 1, "ID": 2, "shop": {"id": 3}}])
    stream.edit(columns=schema(stream))
    assert stream.status.window.rows == 1


@pytest.mark.parametrize("number", [b"1e999", b"9" * 5000], ids=["float", "integer"])
def test_a_first_event_with_a_boundless_number_leaves_the_window_in_one_shape(number):
    stream = Simulation().flush([b'{"v": %b}' % number]).flush([{"v": 1}])
    assert stream.rows()[-1]["v"] == 1
    assert sum(step.events for step in stream.rollup("totals").coverage) == 2


def test_in_a_busy_second_each_row_keeps_its_own_key_and_offset():
    odd = {0: b"{", 2047: None, 2048: b"[]", 4096: b"{", 4100: {"shop": {"id": "x"}}, 8999: b"{"}
    columns = [{"name": "shop", "type": "json", "fields": [{"name": "id", "type": "integer"}]}]
    events = [odd.get(n, {"shop": {"id": n}}) for n in range(9000)]

    stream = Simulation(columns=columns).flush(events, [f"k{n}" for n in range(9000)])

    assert [(row["_offset"], row["_key"], row["shop"]["id"]) for row in stream.rows()] == [
        (n, f"k{n}", None if n == 4100 else n) for n in range(9000) if n == 4100 or n not in odd
    ]
    assert (stream.status.malformed, stream.status.tombstones, stream.status.mistyped) == (4, 1, 1)


def types(stream):
    return {".".join(path): column.type for path, column in leaves(stream.snapshot.columns)}


@pytest.mark.parametrize(
    ("usual", "strays", "kind", "mistyped"),
    [
        ([7] * 100, ["bad"], "integer", 1),
        ([7, 0.5] * 9, [True, {}], "float", 2),
        ([True] * 9, ["no"], "boolean", 1),
        (["a"] * 100, [[1]], "text", 1),
        (["a"] * 100, [7], "text", 0),
        ([7] * 100, [0.5], "float", 0),
        ([7] * 8, ["bad"], "text", 0),
    ],
)
def test_stray_values_decide_no_type_at_first_or_when_inferred_again(usual, strays, kind, mistyped):
    stream = Simulation().flush({"v": each} for each in usual + strays)
    assert (types(stream), stream.status.mistyped) == ({"v": kind}, mistyped)
    stream.state.infer()
    assert types(stream) == {"v": kind}


def test_a_field_that_was_only_null_takes_a_type_at_any_depth_and_after_a_restart():
    stream = Simulation().flush([{"a": None, "b": {"c": None, "d": 1}, "list": [1], "e": None}])
    stream.flush([{"a": {"x": None}, "new": 1}, {"b": {"c": 9}}]).flush([{"a": {"x": "y"}}])
    assert [(row["a"], row["b"]) for row in stream.rows()] == [
        (None, {"c": None, "d": 1}),
        ({"x": None}, None),
        (None, {"c": 9, "d": None}),
        ({"x": "y"}, None),
    ]
    assert (stream.status.ignored_fields, stream.status.mistyped) == (["new"], 0)

    stream.restart(1).flush([{"list": 5, "e": 0.5}])
    expected = {"a.x": "text", "b.c": "integer", "b.d": "integer", "list": "json", "e": "float"}
    assert types(stream) == expected


def test_a_frozen_json_column_stays_json():
    stream = Simulation().flush([{"v": None}])
    stream.edit(columns=schema(stream))
    assert types(stream.flush([{"v": 1}])) == {"v": "json"}
