"""Columns whose types come from the messages' schemas, which a mock registry serves."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.formats.decoding import record
from tests.stream_window.simulation import Simulation

DATE = {"type": "int", "logicalType": "date"}
INSTANT = {"type": "long", "logicalType": "timestamp-micros"}
DAY = date(2026, 2, 3)


def decimal(scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": scale}


def types(stream):
    return {each.name: (each.type, each.scale) for each in stream.snapshot.columns}


def values(stream, name="v"):
    return [row[name] for row in stream.rows()]


@pytest.fixture
def stream(mock_registry):
    return Simulation().connect(**mock_registry.settings)


@pytest.fixture
def message(mock_registry):
    """A message whose one field has this type."""
    return lambda kind, value: mock_registry.framed(record(v=kind), {"v": value})


def test_types_survive_a_restart_and_inferring_again_on_json(stream, mock_registry):
    tags = {"type": "map", "values": "int"}
    schema = record(price=decimal(2), day=DATE, at=["null", INSTANT], raw="bytes", tags=tags)
    event = {"price": Decimal("19.90"), "day": DAY, "at": None, "raw": b"\xff", "tags": {"a": 1}}
    stream.flush([mock_registry.framed(schema, event)])
    columns = stream.snapshot.columns
    assert types(stream) == {
        "price": ("decimal", 2),
        "day": ("date", None),
        "at": ("timestamptz", None),
        "raw": ("binary", None),
        "tags": ("json", None),
    }
    assert stream.rows()[0].items() >= (event | {"tags": '{"a":1}'}).items()

    stream.restart(after_seconds=5).connect(**mock_registry.settings)
    stream.flush([{"price": 1.5, "day": "2026-02-04", "tags": {"b": 2}, "n": 1}] * 20)
    assert stream.state.infer().added == ["n"]
    assert stream.snapshot.columns[:-1] == columns


@pytest.mark.parametrize(
    ("versions", "merged", "read"),
    [
        (
            [(decimal(1), Decimal("1.5")), (decimal(3), Decimal("0.125")), ("long", 2**60)],
            ("decimal", 3),
            [Decimal("1.5"), Decimal("0.125"), 2**60],
        ),
        ([("int", 1), ("double", 0.5)], ("float", None), [1, 0.5]),
        ([("long", 2**60 + 1), ("double", 0.5)], ("text", None), [str(2**60 + 1), "0.5"]),
        ([("int", 1), (DATE, DAY)], ("text", None), ["1", "2026-02-03"]),
        ([("int", 1), (record("In", a="int"), {"a": 2})], ("json", None), ["1", '{"a":2}']),
        (
            [(record("In", a="int"), {"a": 1}), (record("In", b=DATE), {"b": DAY})],
            ("json", None),
            [{"a": 1, "b": None}, {"a": None, "b": DAY}],
        ),
    ],
)
def test_the_first_seconds_versions_are_merged_without_loss(
    stream, message, versions, merged, read
):
    stream.flush([message(*version) for version in versions])
    assert (types(stream)["v"], values(stream), stream.status.mistyped) == (merged, read, 0)


def test_a_later_version_changes_no_column_until_an_admin_infers_again(
    stream, message, mock_registry
):
    stream.flush([message(decimal(1), Decimal("1.5"))])
    later = record(v=decimal(2), day=["null", DATE])
    events = [{"v": Decimal("2.50"), "day": None}, {"v": Decimal("2.55"), "day": None}]
    stream.flush([mock_registry.framed(later, event) for event in events])
    assert types(stream) == {"v": ("decimal", 1)}
    assert values(stream) == [Decimal("1.5"), Decimal("2.5"), None]
    assert (stream.status.mistyped, stream.status.ignored_fields) == (1, ["day"])

    assert stream.state.infer().added == ["day"]
    assert types(stream) == {"v": ("decimal", 2), "day": ("date", None)}


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (("string", "abcd"), ("bytes", b"abcd")),
        (("bytes", b"abcd"), ("string", "abcd")),
        ((decimal(0), Decimal(1)), ("bytes", b"\xd7m\xf8")),  # "1234" in base64
        (("double", 0.5), ("string", "NaN")),
        (("double", 0.5), (decimal(20), Decimal("0.12345678901234567891"))),
        (("long", 5), (INSTANT, datetime(2026, 2, 3, tzinfo=UTC))),
    ],
)
def test_a_value_of_a_later_version_is_never_reinterpreted(stream, message, first, later):
    stream.flush([message(*first)]).flush([message(*later), message(*first)])
    assert values(stream) == [first[1], None, first[1]]
    assert "mistyped" in stream.reasons("select v from events")


def test_a_field_that_was_always_null_in_json_takes_its_type_from_a_schema(stream, message):
    stream.flush([{"v": None}]).flush([message(DATE, DAY)])
    assert values(stream) == [None, DAY]


def test_a_proposal_has_the_schemas_types(mock_registry, message):
    stream = Simulation(columns=[]).connect(**mock_registry.settings)
    [column] = stream.flush([message(["null", decimal(2)], None)]).state.infer().columns
    assert (column.type, column.scale) == ("decimal", 2)


def test_rollups_survive_floats_that_are_not_finite(mock_registry):
    ops = ("sum", "avg", "min", "max", "distinct")
    measures = {op: {"op": op, "column": "v"} for op in ops}
    measures["q"] = {"op": "quantiles", "column": "v", "quantiles": [0.5]}
    stream = Simulation(rollups={"r": {"group_by": ["g"], "measures": measures}})
    stream.connect(**mock_registry.settings)
    groups = {"nan": [math.nan], "some": [math.nan, 1.0], "inf": [-math.inf, 1.0, math.inf]}
    schema = record(g="string", v="double")
    events = [mock_registry.framed(schema, {"g": g, "v": v}) for g in groups for v in groups[g]]
    stream.flush(events).next_minute().flush(events)

    assert stream.status.mistyped == 0
    for step_minutes in (1, 60):
        rows = stream.rollup("r", step_minutes).table.to_pylist()
        assert {row["g"]: str([row[name] for name in measures]) for row in rows} == {
            "nan": "[nan, nan, nan, nan, 1, None]",
            "some": "[nan, nan, 1.0, 1.0, 2, {'p50': 1.0}]",
            "inf": "[nan, nan, -inf, inf, 3, {'p50': 1.0}]",
        }
