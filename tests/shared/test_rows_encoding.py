import json
import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_shared.rows import arrow_type, as_text, encode_ndjson, encode_rows
from headrace_shared.rows.encode.replies import FEW_ROWS


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def decoded(rows):
    return strict_json(b"[" + encode_rows(rows) + b"]")


SPELLINGS = [
    ("text", 'a"b\\c\n\x00é😀', 'a"b\\c\n\x00é😀', 'a"b\\c\n\x00é😀'),
    ("integer", 2**53, 2**53, "9007199254740992"),
    ("integer", 9007199254740995, "9007199254740995", "9007199254740995"),
    ("integer", -(2**63), "-9223372036854775808", "-9223372036854775808"),
    ("float", 1.0, 1.0, "1.0"),
    ("float", -123456789012.5, -123456789012.5, "-123456789012.5"),
    ("float", 1e15, 1e15, "1000000000000000.0"),
    ("float", 1e20, 1e20, "1e+20"),
    ("float", math.nan, "NaN", "NaN"),
    ("float", math.inf, "Infinity", "Infinity"),
    ("float", -math.inf, "-Infinity", "-Infinity"),
    ("decimal", Decimal("98765432.9876543219"), "98765432.9876543219", "98765432.9876543219"),
    ("decimal", Decimal(0), "0.0000000000", "0.0000000000"),
    ("decimal", Decimal("-1e-9"), "-0.0000000010", "-0.0000000010"),
    ("boolean", True, True, "true"),
    ("date", date(1, 2, 3), "0001-02-03", "0001-02-03"),
    ("time", time(1, 2, 3), "01:02:03", "01:02:03"),
    ("time", time(1, 2, 3, 400), "01:02:03.000400", "01:02:03.000400"),
    ("timestamp", datetime(2026, 3, 4, 5), "2026-03-04T05:00:00", "2026-03-04T05:00:00"),
    ("timestamptz", datetime(2026, 3, 4, tzinfo=UTC), *["2026-03-04T00:00:00Z"] * 2),
    ("binary", b"\xff\x00", "/wA=", "/wA="),
    ("binary", b"", "", ""),
    ("json", '{"a":\n[1]}', {"a": [1]}, '{"a":\n[1]}'),
]


@pytest.mark.parametrize("copies", [1, FEW_ROWS])
@pytest.mark.parametrize(("kind", "value", "in_json", "in_text"), SPELLINGS)
def test_each_type_has_the_spelling_of_the_api(kind, value, in_json, in_text, copies):
    table = pa.table({"v": pa.array([value, None] * copies, arrow_type(kind, scale=10))})

    assert repr(decoded(table)) == repr([[in_json], [None]] * copies)
    assert as_text(table["v"]).to_pylist() == [in_text, None] * copies
    lines = encode_ndjson(table).split(b"\n")
    assert list(map(strict_json, lines[:-1])) == [{"v": in_json}, {"v": None}] * copies


def decimals(scale):
    digits = st.integers(1 - 10**38, 10**38 - 1) | st.integers(-1000, 1000)
    return arrow_type("decimal", scale), digits.map(lambda number: Decimal(f"{number}e-{scale}"))


KINDS = [
    (arrow_type("text"), st.text()),
    (arrow_type("integer"), st.integers(-(2**63), 2**63 - 1)),
    (arrow_type("float"), st.floats() | st.floats(1e9, 1e17)),
    *map(decimals, [0, 2, 6, 7, 38]),
    (arrow_type("boolean"), st.booleans()),
    (arrow_type("date"), st.dates()),
    (arrow_type("time"), st.times()),
    (arrow_type("timestamp"), st.datetimes()),
    (arrow_type("timestamptz"), st.datetimes(timezones=st.just(UTC))),
    (arrow_type("binary"), st.binary()),
    (arrow_type("json"), st.lists(st.text()).map(lambda value: json.dumps(value, indent=1))),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "values"), KINDS, ids=[str(kind) for kind, _ in KINDS])
@settings(max_examples=30, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_few_rows_and_many_are_encoded_alike(kind, values, data):
    cells = data.draw(st.lists(st.none() | values, min_size=1, max_size=8))
    few = pa.record_batch({"v": pa.array(cells, kind)})
    many = pa.record_batch({"v": pa.array(cells * (FEW_ROWS + 2), kind)}).slice(len(cells))

    assert repr(decoded(many)) == repr(decoded(few) * (FEW_ROWS + 1))


def test_a_long_table_of_many_chunks_keeps_its_rows_in_order():
    chunks = [pa.table({"n": range(start, start + 700)}) for start in range(0, 42_000, 700)]
    table = pa.concat_tables(chunks)
    table = table.append_column('say "n"', as_text(table["n"]))

    assert decoded(table) == [[n, str(n)] for n in range(42_000)]
    assert strict_json(encode_ndjson(table).splitlines()[-1]) == {"n": 41_999, 'say "n"': "41999"}


def test_no_rows_are_no_bytes():
    empty = pa.table({"n": pa.array([], pa.int64())})

    assert encode_rows(empty) == encode_ndjson(empty) == b""
