"""The mapping, judged by the stand-in's checks, with which it shares no code."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import get_args

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headrace_cli.demo.tidepool_stand_in import batches, tables
from headrace_ingest_writer.mapping.mapper import CHUNK, Mapper
from headrace_ingest_writer.mapping.table import misfits
from headrace_ingest_writer.sinks.tidepool.columns import table_of
from headrace_ingest_writer.sinks.tidepool.encoding import encode
from headrace_shared.clients.tidepool import Table
from headrace_shared.models.pipelines import ColumnMapping, MappingType, TidepoolOutput

DECIMAL = "decimal(12,3)"
TYPES = ["bool", "int32", "int64", "float64", DECIMAL, "string", "date", "timestamp", "timestamptz"]
PAIRS = {
    *((mapping, "string") for mapping in ("text", "uuid", "json")),
    *(("integer", column) for column in ("int32", "int64", "float64")),
    ("bigint", "int64"),
    ("float", "float64"),
    ("decimal", DECIMAL),
    ("decimal", "float64"),
    ("boolean", "bool"),
    ("timestamp", "timestamptz"),
    ("timestamp", "timestamp"),
    ("date", "date"),
}
NOON = datetime(2026, 1, 31, 12, tzinfo=UTC)
SET_ASIDE = "set aside"


class Trial:
    def __init__(self, types, columns=None, **options):
        self._stored = tables.Table("t", types, (), None)
        self.table = table_of(msgspec.convert(self._stored.describe(), Table))
        self._output = TidepoolOutput(
            type="tidepool", connection="c", table="t", columns=columns, **options
        )

    def map(self, *messages):
        return Mapper(self._output, self.table).map([_encoded(each) for each in messages])

    def outcomes(self, *messages):
        """For each message, the row as it would be stored, or what became of it instead."""
        mapped = self.map(*messages)
        lines = batches.split_rows(body_of(mapped), "application/x-ndjson")
        rows = iter(batches.check_rows(self._stored, lines, {}))
        assert len(lines) == len(messages) - len(mapped.problems) - len(mapped.skipped)
        left_out = dict.fromkeys(mapped.problems, SET_ASIDE) | dict.fromkeys(mapped.skipped, "skip")
        return [left_out.get(position) or next(rows) for position in range(len(messages))]


def body_of(mapped):
    return encode(mapped.rows, [])[0].body


def _encoded(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def values(mapping, column, *texts):
    trial = Trial({"v": column}, mapping and [{"name": "v", "type": mapping}])
    outcomes = trial.outcomes(*(f'{{"v": {text}}}'.encode() for text in texts))
    return [each if each == SET_ASIDE else each["v"] for each in outcomes]


def test_only_the_protocols_pairs_of_types_fit():
    def fits(mapping, column):
        mappings = [ColumnMapping(name="v", type=mapping)]
        return not misfits(Trial({"v": column}).table, mappings, replaces=False)

    assert {
        (each, column) for each in get_args(MappingType) for column in TYPES if fits(each, column)
    } == PAIRS


def test_a_filled_column_need_not_be_mapped_and_must_not_be():
    table = Trial({"v": "string", "by": tables.Column("string", False, "credential")}).table
    v, by = (ColumnMapping(name=name, type="text") for name in ("v", "by"))
    assert misfits(table, [v], replaces=False) == []
    assert "filled by the server" in misfits(table, [v, by], replaces=False)[0]


@pytest.mark.parametrize(
    ("mapping", "column", "taken", "set_aside"),
    [
        ("text", "string", {r'"d\u00e9\n😀"': "dé\n😀", '""': ""}, ["1", "{}", r'"\ud800"']),
        ("uuid", "string", {'"0-1"': "0-1"}, ["1"]),
        ("json", "string", {'{"a": [1.10,\n 2]}': '{"a":[1.10,2]}', '"a"': '"a"'}, []),
        ("integer", "int64", {"-2147483648": -(2**31)}, ["2147483648", "1.7", '"1"', "true"]),
        ("integer", "float64", {"3": 3.0}, ["3.5"]),
        ("bigint", "int64", {str(2**63 - 1): 2**63 - 1}, [str(2**63), "1.0", "1e3"]),
        ("float", "float64", {"0.1": 0.1, "2": 2.0}, ['"0.1"', '"NaN"', "1e999"]),
        (
            "decimal",
            DECIMAL,
            {"1.2300": Decimal("1.23"), '"-0.5"': Decimal("-0.5"), "1.5e2": Decimal(150)},
            ["0.0001", "1000000000", '"1,5"', '"NaN"', '""', "1e999999", "[1]"],
        ),
        ("decimal", "float64", {'"19.90"': 19.9, "1e2": 100.0}, ['"x"', "1e399"]),
        ("boolean", "bool", {"false": False}, ["0", '"true"']),
        (
            "timestamp",
            "timestamptz",
            {
                '"2026-01-31T14:00:00+02:00"': NOON,
                "1769860800": NOON,
                "1769860800.25": NOON + timedelta(seconds=0.25),
                "-1": datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC),
            },
            ['"2026-01-31T12:00:00"', '"2026-01-31"', "1769860800000", "true"],
        ),
        ("date", "date", {'"2024-02-29"': date(2024, 2, 29)}, ['"2026-02-29"', "20260131"]),
    ],
)
def test_what_each_type_reads(mapping, column, taken, set_aside):
    found = values(mapping, column, *taken, "null", *set_aside)
    assert found == [*taken.values(), None, *[SET_ASIDE] * len(set_aside)]


def test_a_decimal_keeps_its_digits_on_the_way_to_a_float_column():
    trial = Trial({"v": "float64"}, [{"name": "v", "type": "decimal"}])
    for value in b"0.10000000000000000000001", b'"0.10000000000000000000001"':
        assert body_of(trial.map(b'{"v":%b}' % value)) == b'{"v":0.10000000000000000000001}\n'


def test_a_key_with_dots_wins_over_the_path():
    trial = Trial({"v": "int64"}, [{"name": "v", "type": "bigint", "field": "a.b.c"}])
    nested = {"a": {"b": {"c": 1}}}
    found = trial.outcomes(nested, nested | {"a.b.c": 2}, nested | {"a.b.c": None}, {"a": 7}, {})
    assert [row["v"] for row in found] == [1, 2, None, None, None]


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ({}, {"v": None}),
        ({"nullable": False}, SET_ASIDE),
        ({"on_missing": "error"}, SET_ASIDE),
        ({"on_missing": "skip_row"}, "skip"),
    ],
)
def test_a_field_that_is_missing_or_null(keys, outcome):
    trial = Trial({"v": "int64"}, [{"name": "v", "type": "bigint", **keys}])
    assert trial.outcomes({}, {"v": None}, {"v": 1}, b"[]") == [
        *[outcome] * 2,
        {"v": 1},
        SET_ASIDE,
    ]


def test_extra_fields_are_ignored_or_an_error_and_a_path_claims_its_first_segment():
    columns = [{"name": "v", "type": "bigint", "field": "a.b"}]
    messages = {"a": {"b": 1, "other": 2}}, {"a": {"b": 1}, "extra": 2}
    strict = Trial({"v": "int64"}, columns, on_extra_fields="error")

    assert Trial({"v": "int64"}, columns).outcomes(*messages) == [{"v": 1}] * 2
    assert strict.outcomes(*messages) == [{"v": 1}, SET_ASIDE]
    assert "extra" in strict.map(*messages).problems[1][0].message


def test_positions_are_those_of_the_whole_list_however_long():
    trial = Trial({"v": "int64"}, [{"name": "v", "type": "bigint", "on_missing": "skip_row"}])
    bad, missing = [0, CHUNK - 1, CHUNK, 2 * CHUNK + 1], [1, CHUNK + 1, 3 * CHUNK]
    messages = [{"v": "x" if n in bad else None if n in missing else n} for n in range(4 * CHUNK)]

    assert trial.outcomes(*messages) == [
        SET_ASIDE if n in bad else "skip" if n in missing else {"v": n} for n in range(4 * CHUNK)
    ]
    assert [problem.row for (problem,) in trial.map(*messages).problems.values()] == bad


def test_a_message_nested_too_deeply_is_set_aside_alone():
    deep = b'{"v":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    trial = Trial({"v": "string"}, [{"name": "v", "type": "json"}])
    assert trial.outcomes(deep, {"v": 1}) == [SET_ASIDE, {"v": "1"}]


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=4,
)
offsets = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
instants = st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=offsets)
numbers = st.from_regex(
    r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,5})?([eE][+-]?[0-9]{1,3})?", fullmatch=True
)
json_texts = st.one_of(
    json_values.map(json.dumps),
    numbers,
    numbers.map(json.dumps),
    (instants | st.datetimes() | st.dates()).map(lambda moment: f'"{moment.isoformat()}"'),
)


@pytest.mark.slow
@pytest.mark.parametrize(("mapping", "column"), [*sorted(PAIRS), *((None, each) for each in TYPES)])
@settings(max_examples=25)
@given(texts=st.lists(json_texts, max_size=6))
@example(texts=["true", "0E401", "1e-401"])
def test_tidepool_takes_all_that_is_sent_and_no_value_depends_on_its_neighbours(
    mapping, column, texts
):
    alone = [values(mapping, column, text)[0] for text in texts]
    assert values(mapping, column, *texts) == alone


@given(st.lists(st.binary(max_size=12) | json_values.map(_encoded), max_size=6))
def test_any_bytes_are_stored_whole_or_set_aside(messages):
    trial = Trial({"v": "string"}, [{"name": "v", "type": "json", "message": True}])
    for message, outcome in zip(messages, trial.outcomes(*messages), strict=True):
        try:
            parsed = json.loads(message.decode())
        except ValueError:
            parsed = None
        if isinstance(parsed, dict):
            assert json.loads(outcome["v"]) == parsed
        else:
            assert outcome == SET_ASIDE


@given(st.data(), st.integers(1, 38), st.sampled_from(["{:f}", '"{:f}"', "{:e}"]))
def test_a_decimal_is_taken_exactly_if_it_fits_and_is_never_rounded(data, precision, spelling):
    scale = data.draw(st.integers(0, precision))
    units = data.draw(st.integers(1 - 10**precision, 10**precision - 1))
    fitting = Decimal(f"{units}e-{scale}")
    too_fine, too_large = Decimal(f"{units}1e-{scale + 1}"), Decimal(f"1e{precision - scale}")
    column = f"decimal({precision},{scale})"

    found = [
        values("decimal", column, spelling.format(each))[0]
        for each in (fitting, too_fine, too_large)
    ]

    assert found == [fitting, SET_ASIDE, SET_ASIDE]


@given(instants)
def test_an_instant_is_the_same_as_text_and_as_seconds(instant):
    microseconds = (instant - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    texts = f'"{instant.isoformat()}"', f"{Decimal(microseconds).scaleb(-6):f}"
    assert values("timestamp", "timestamptz", *texts) == [instant, instant]


def test_a_column_with_no_zone_takes_only_a_time_with_no_offset():
    found = values("timestamp", "timestamp", '"2026-01-31T12:00:00"', f'"{NOON.isoformat()}"', "0")
    assert found == [NOON.replace(tzinfo=None), SET_ASIDE, SET_ASIDE]


@pytest.mark.parametrize("mapping", ["timestamp", None])
@pytest.mark.parametrize("neighbour", ["null", "true"])
def test_a_time_is_never_rounded_into_the_next_day(mapping, neighbour):
    found = values(mapping, "timestamptz", '"2026-12-31T23:59:59.9999999Z"', neighbour)
    assert found[0] == datetime(2026, 12, 31, 23, 59, 59, 999_999, UTC)


def test_a_byte_order_mark_is_passed_over():
    assert Trial({"v": "int64"}).outcomes(b'\xef\xbb\xbf{"v": 1}') == [{"v": 1}]


def test_a_mirror_writes_null_for_a_nested_field_that_has_gone():
    table = Trial({"id": "int64", "tier": "string"}).table
    columns = [replace(each, has_default=True) for each in table.columns]
    mappings = [
        {"name": "id", "type": "bigint"},
        {"name": "tier", "type": "text", "field": "a.tier"},
    ]
    output = TidepoolOutput(type="tidepool", connection="c", table="t", columns=mappings)
    mapper = Mapper(output, replace(table, columns=columns, key=["id"]), reads_changes=True)

    assert mapper.map([b'{"id": 1, "a": null}']).rows.values == [[1], [None]]
