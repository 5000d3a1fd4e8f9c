"""A batch gives what each message gives alone, and a pipeline's step what a source's gives."""

import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from headrace_ingest_writer.inputs.source.replies import column_types, messages_of
from headrace_ingest_writer.messages import SourceTypes
from headrace_query_runner.steps.apply import shape
from headrace_shared.models.sources.source import Source
from headrace_shared.rows import canonical
from headrace_shared.steps.base import StepRows
from tests.ingest_writer.steps.conftest import derive, keep, outcomes, step

VALUES = [
    *("null", "true", "0", "-0", "7", "-12", "9223372036854775807", "9223372036854775808"),
    *("1.5", "1.50", "-0.005", "2.25", "1e3", "1e-7", "1e300", "1e999", "9" * 38, "9" * 39),
    *(f"0.{'1' * 30}", f"{'1' * 30}.5", '""', '" a "', '"7"', '"1.5"', '"2.250"', '"1,5"'),
    *('"1e2"', '"1.5e-3"', f'"{"1" * 30}"', f'"0.{"1" * 30}"', f'"1.{"0" * 45}"', '"NaN"'),
    *('"2026-01-31"', '"2026-03-29T02:30:00"', '"2026-01-31T12:00:00Z"', "[1]", '{"b":1}'),
]
IN_ARROW = [
    *(step("cast", "a", type=kind) for kind in ("text", "integer", "float", "boolean", "date")),
    step("cast", "a", type="decimal"),
    step("cast", "a", type="decimal", scale=2, on_error="null"),
    step("cast", "a", type="decimal", on_error="null"),
    step("cast", "a", type="timestamptz", time_zone="Europe/Oslo", on_error="null"),
    step("parse_number", "a"),
    step("parse_number", "a", decimal_separator=",", on_error="null"),
    step("trim", "a"),
    step("pad", "a", length=4),
    step("round", "a", digits=1),
    step("round", "a", digits=-1),
    step("fill_nulls", "a", value=0.5),
    step("map", "a", values={"7": 0.125, "1.5": 2, "0": None}),
    step("map", "a", values={"7": "seven", "0": None}, on_unmapped="fail"),
]
IN_SQL = [
    derive("a", "coalesce(a, 0.005)"),
    derive("a", "a::hugeint * 100"),
    derive("a", "a * a"),
    step("parse_date", "a", format="%Y-%m-%d"),
]
FILTERS = [[], [keep("a", "gt", 1)], [keep("a", "in", [7, 1.5])], [keep("a", "contains", "5")]]


def fate(result, row):
    """A problem's words may differ, as only the first few failures of a `derive` are explained."""
    details = result.details[row]
    return (details.problem or "").partition(":")[0], details.is_filtered, result.texts[row]


def assert_same_alone(through, values, steps, filters=()):
    messages = [b"{}", *(f'{{"a":{each}}}'.encode() for each in values)]
    together = through(messages, *steps, filters=filters)
    alone = [fate(through([each], *steps, filters=filters), 0) for each in messages]
    assert [fate(together, row) for row in range(len(messages))] == alone


@pytest.mark.parametrize("seed", range(len(IN_ARROW)))
def test_a_batch_gives_what_each_message_gives_alone(through, seed):
    chance = random.Random(seed)
    steps = [IN_ARROW[seed], *chance.sample(IN_ARROW, chance.randrange(3))]
    assert_same_alone(through, VALUES, steps, chance.choice(FILTERS))


@pytest.mark.parametrize("in_sql", IN_SQL, ids=lambda each: each.get("expression", each["op"]))
def test_so_does_a_step_in_the_sandbox(through, in_sql):
    values = ["7", "9223372036854775807", "1.5", f"{'1' * 37}.5", '"2026-01-31"', '"x"']
    assert_same_alone(through, values, [in_sql, step("cast", "a", type="text")])


TABLE, _ = canonical(
    pa.table(
        {
            "name": [" ab ", "31.01.2026", None],
            "qty": [2**60, -15, None],
            "price": [Decimal("1.50"), Decimal("-12345678901234567890.05"), None],
            "whole": [Decimal(3), Decimal(-4), None],
            "ratio": [1.005, float("inf"), None],
            "day": [date(2026, 3, 29), date(1, 1, 1), None],
            "clock": [time(1, 2, 3, 4), time(0), None],
            "local": [datetime(2026, 1, 31, 23, 30), datetime(2026, 7, 1), None],
            "sold": [datetime(2026, 1, 31, 23, 30, tzinfo=UTC), None, None],
            "blob": [b"\x00\xff", b"", None],
            "doc": pa.array(['{"a":1}', '"text"', None], pa.json_()),
        }
    )
)
ZONE = "Europe/Oslo"


@pytest.mark.parametrize(
    ("steps", "filters"),
    [
        ([step("cast", name, type="text") for name in TABLE.column_names], []),
        (
            [
                derive(
                    "all", f"concat({', '.join(f'typeof({n})' for n in ('day', 'clock', 'doc'))})"
                )
            ],
            [],
        ),
        ([step("cast", "sold", type="timestamp"), step("cast", "local", type="timestamptz")], []),
        ([step("round", "price", digits=1), step("round", "ratio", digits=2)], []),
        ([step("fill_nulls", "price", value=1), step("fill_nulls", "day", value="2026-01-01")], []),
        ([step("fill_nulls", "name", value=0), step("trim", "name")], []),
        ([step("map", "day", values={"2026-03-29": "spring"})], []),
        ([step("parse_date", "name", format="%d.%m.%Y", on_error="null")], []),
        ([step("rename", "day", to="d"), derive("d", "d + 1"), derive("h", "hour(sold)")], []),
        ([derive("v", "price * whole"), derive("w", "ratio * 2"), derive("b", "hex(blob)")], []),
        ([], [keep("sold", "ge", "2026-02-01")]),
        ([], [keep("doc", "eq", "text")]),
        ([], [keep("ratio", "gt", 2), keep("price", "lt", 0)]),
    ],
)
def test_a_step_gives_what_it_gives_on_the_source(through, in_sandbox, steps, filters):
    given = {"connection": "db", "query": "select 1"}
    source = Source(**given, normalise=steps, filters=filters)
    shaped = in_sandbox(lambda box: shape(StepRows(TABLE), source, {}, box, None, ZONE))
    result = through(
        messages_of(TABLE),
        *steps,
        filters=filters,
        types=SourceTypes(column_types(TABLE), ZONE),
        input={"type": "source", "source": given, "mode": "snapshot"},
    )
    expected = [json.loads(each, parse_float=Decimal) for each in messages_of(shaped.table)]
    assert [each for each in outcomes(result) if each != "filtered"] == expected
