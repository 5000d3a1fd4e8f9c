from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.drivers.base import NATIVE_TYPE_KEY
from headrace_query_runner.fetch.union import union
from headrace_shared.rows import arrow_type, as_json, as_text, type_name


def decimals(scale, digits):
    unscaled = st.integers(1 - 10**digits, 10**digits - 1)
    return arrow_type("decimal", scale), unscaled.map(lambda n: Decimal(f"{n}e-{scale}"))


KINDS = [
    (arrow_type("integer"), st.integers(-1000, 1000)),
    (arrow_type("integer"), st.integers(-(2**63), 2**63 - 1)),
    (arrow_type("float"), st.floats(allow_nan=False)),
    decimals(2, 6),
    decimals(0, 38),
    decimals(10, 20),
    decimals(37, 38),
    (arrow_type("text"), st.text(max_size=3)),
    (arrow_type("binary"), st.binary(max_size=3)),
    (arrow_type("boolean"), st.booleans()),
    (arrow_type("json"), st.sampled_from(["[1]", '"a"', "null"])),
    (arrow_type("date"), st.dates()),
    (arrow_type("time"), st.times()),
    (arrow_type("timestamp"), st.datetimes()),
    (arrow_type("timestamptz"), st.datetimes(timezones=st.just(UTC))),
]


@st.composite
def fleets(draw):
    kinds = st.sampled_from(draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=3)))

    def table():
        row_count, columns = draw(st.integers(0, 3)), {}
        for name in draw(st.lists(st.sampled_from("abc"), min_size=1, unique=True)):
            kind, values = draw(kinds)
            cells = draw(st.lists(st.none() | values, min_size=row_count, max_size=row_count))
            columns[name] = pa.array(cells, kind)
        return pa.table(columns)

    hosts = range(draw(st.integers(1, 4)))
    return {f"h{host}": [table() for _ in range(draw(st.integers(1, 2)))] for host in hosts}


def meaning(value):
    """Equal for two values that say the same."""
    if isinstance(value, float):
        return Decimal(repr(value))
    if type(value) is date:
        return datetime.combine(value, time())
    return value.encode() if isinstance(value, str) else value


@pytest.mark.slow
@given(fleets())
def test_every_value_survives_in_its_place(fleet):
    table, _ = union(fleet, tagged=True)

    start = 0
    for host, pieces in fleet.items():
        for piece in pieces:
            got = table.slice(start, piece.num_rows).to_pydict()
            start += piece.num_rows
            assert got.pop("_source") == [host] * piece.num_rows
            for name in piece.column_names:
                is_text = type_name(table[name].type) == "text"
                sent = (as_text(piece[name]) if is_text else piece[name]).to_pylist()
                if table[name].type == pa.json_():
                    spelled = as_json(piece[name].combine_chunks()).to_pylist()
                    sent = [v if v is None else text for v, text in zip(sent, spelled, strict=True)]
                assert list(map(meaning, got.pop(name))) == list(map(meaning, sent))
            assert all(value is None for values in got.values() for value in values)
    assert start == table.num_rows


def column(kind, *values, scale=0, native=None):
    field = pa.field("x", arrow_type(kind, scale), metadata=native and {NATIVE_TYPE_KEY: native})
    return [pa.table([pa.array(values, field.type)], schema=pa.schema([field]))]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (column("integer", 1), column("decimal", Decimal("2.50"), scale=2), "decimal"),
        (column("integer", 1), column("float", 2.5), "float"),
        (column("integer", 2**53 + 1), column("float", 2.5), "decimal"),
        (column("decimal", Decimal("0.10"), scale=2), column("float", 2.5), "float"),
        (column("decimal", Decimal(10**20 + 1)), column("float", 2.5), "decimal"),
        (column("decimal", Decimal(10**20 + 1)), column("float", 1e-30), "text"),
        (column("date", date(2026, 1, 1)), column("timestamp", datetime(2026, 1, 1)), "timestamp"),
        (column("timestamp", datetime(2026, 1, 1)), column("timestamptz", 0), "text"),
        (column("integer", 1, native="int4"), column("integer", 2, native="int8"), "integer"),
    ],
)
def test_hosts_that_disagree_on_a_type_are_named(first, second, expected):
    table, [notice] = union({"oslo": first, "rome": second}, tagged=False)

    assert type_name(table["x"].type) == expected
    assert table.field("x").metadata is None
    assert all(word in notice.text for word in ("'x'", "oslo", "rome", expected))


@pytest.mark.parametrize("silent", [column("text"), column("text", None)])
def test_a_host_without_a_value_has_no_say_in_the_type(silent):
    table, notices = union({"oslo": silent, "rome": column("integer", 1)}, tagged=False)

    assert (table["x"].type, notices) == (pa.int64(), [])


def test_a_documents_field_that_is_json_in_one_batch_is_json_in_all():
    table, _ = union({"api": column("json", "1", '"a"') + column("text", "b", None)}, tagged=False)

    assert table["x"].type == pa.json_()
    assert table["x"].to_pylist() == ["1", '"a"', '"b"', None]


def test_names_that_differ_only_in_case_are_one_column():
    fleet = {"a": [pa.table({"sku": [1]})], "b": [pa.table({"SKU": [2]})]}

    table, [notice] = union(fleet, tagged=False)

    assert table.to_pydict() == {"sku": [1, 2]}
    assert "on b" in notice.text


def test_a_warning_names_only_the_first_few_of_many_hosts():
    fleet = {f"h{n}": [pa.table({"a": [1], **({"b": [2]} if n % 2 else {})})] for n in range(100)}

    _, [notice] = union(fleet, tagged=True)

    assert "'b' is missing on h0, h2, h4, h6, h8 and 45 more" in notice.text
