import json
import math
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_shared.core.notices import warnings_of
from headrace_shared.rows import arrow_type, canonical, columns_of, distinct_names, encode_rows

AN_ID = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")
INTERVAL = pa.month_day_nano_interval()


def converted(column):
    table, notices = canonical(pa.table({"v": column}))
    table.validate(full=True)
    cells = [cell for (cell,) in json.loads(b"[" + encode_rows(table) + b"]")]
    return columns_of(table.schema)[0].type, cells, warnings_of(notices)


CONVERSIONS = [
    (pa.int8(), -5, "integer", -5),
    (pa.uint64(), 5, "integer", 5),
    (pa.uint64(), 2**64 - 1, "decimal", "18446744073709551615"),
    (pa.float16(), 0.5, "float", 0.5),
    (pa.float32(), 0.1, "float", 0.1),
    (pa.float32(), -math.inf, "float", "-Infinity"),
    (pa.decimal32(5, 2), Decimal("1.50"), "decimal", "1.50"),
    (pa.decimal128(5, -2), Decimal("1200"), "decimal", "1200"),
    (pa.decimal256(60, 2), Decimal("1.50"), "decimal", "1.50"),
    (pa.decimal256(76, 38), Decimal("12.5"), "decimal", "12.5" + "0" * 35),
    (pa.null(), None, "text", None),
    (pa.large_string(), "é", "text", "é"),
    (pa.string_view(), "é", "text", "é"),
    (pa.dictionary(pa.int8(), pa.string()), "a", "text", "a"),
    (pa.large_binary(), b"\xff", "binary", "/w=="),
    (pa.binary_view(), b"\xff", "binary", "/w=="),
    (pa.binary(1), b"\xff", "binary", "/w=="),
    (pa.uuid(), AN_ID.bytes, "text", str(AN_ID)),
    (pa.bool8(), 1, "boolean", True),
    (pa.json_(pa.large_string()), "[1]", "json", [1]),
    (pa.date64(), date(1969, 3, 4), "date", "1969-03-04"),
    (pa.time32("s"), time(1, 2, 3), "time", "01:02:03"),
    (pa.time64("ns"), 1000, "time", "00:00:00.000001"),
    (pa.timestamp("s"), datetime(9999, 12, 31, 23, 59, 59), "timestamp", "9999-12-31T23:59:59"),
    (pa.timestamp("ns", "Europe/Oslo"), 1000, "timestamptz", "1970-01-01T00:00:00.000001Z"),
    (INTERVAL, (1, 0, 0), "text", "P1M"),
    (INTERVAL, (0, 30, 0), "text", "P30D"),
    (INTERVAL, (0, 0, 0), "text", "PT0S"),
    (INTERVAL, (-14, 3, -3_610_500_000_000), "text", "P-1Y-2M3DT-1H-10.5S"),
    (pa.duration("s"), timedelta(days=1, seconds=70), "text", "PT24H1M10S"),
    (pa.duration("us"), -1, "text", "PT-0.000001S"),
    (pa.list_(pa.float64()), [math.inf, None, 1.5], "json", ["Infinity", None, 1.5]),
    (pa.large_list(pa.list_(pa.int64())), [[], [2**60], None], "json", [[], [str(2**60)], None]),
    (pa.list_(pa.binary(), 2), [b"\xff", None], "json", ["/w==", None]),
    (pa.list_view(pa.string()), ['"'], "json", ['"']),
    (pa.struct({'a"': pa.date32()}), {'a"': 0}, "json", {'a"': "1970-01-01"}),
    (pa.struct({}), {}, "json", {}),
    (pa.map_(pa.int8(), pa.list_(pa.bool_())), [(1, [True])], "json", {"1": [True]}),
]


@pytest.mark.parametrize(("kind", "value", "name", "spelled"), CONVERSIONS, ids=str)
def test_any_arrow_type_becomes_a_canonical_one(kind, value, name, spelled):
    values = pa.array([value, None, value, None], kind)

    assert converted(values.slice(1)) == (name, [None, spelled, None], [])
    assert converted(pa.chunked_array([values[:1], values[1:2]])) == (name, [spelled, None], [])
    assert converted(pa.chunked_array([], kind))[1:] == ([], [])


def test_unions_and_run_ends_are_unpacked():
    codes, members = pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array(list("abc"))]
    sparse = pa.UnionArray.from_sparse(codes, members)
    dense = pa.UnionArray.from_dense(codes, pa.array([0, 0, 1], pa.int32()), members)

    assert converted(sparse[1:]) == ("json", ["b", 3], [])
    assert converted(dense[1:]) == ("json", ["a", 2], [])
    assert converted(pc.run_end_encode(pa.array([7, 7, 8]))) == ("integer", [7, 7, 8], [])


@pytest.mark.parametrize(
    ("kind", "value", "spelled"),
    [
        (pa.decimal256(76, 40), Decimal("1e-40"), "0." + "0" * 39 + "1"),
        (pa.decimal256(76, 0), Decimal(10**40), str(10**40)),
        (pa.timestamp("ns", "UTC"), 1, "1970-01-01T00:00:00.000000001Z"),
        (pa.time64("ns"), 1, "00:00:00.000000001"),
        (pa.time64("us"), 86_400_000_000, "24:00:00"),
    ],
    ids=str,
)
def test_what_no_type_can_hold_is_text_with_a_warning(kind, value, spelled):
    name, cells, (warning,) = converted(pa.chunked_array([[None], [value]], kind))

    assert (name, cells) == ("text", [None, spelled])
    assert warning.startswith("Column 'v' is text")


@pytest.mark.parametrize("kind", [pa.date32(), *map(pa.timestamp, ["s", "us", "ns"])], ids=str)
def test_infinite_dates_stay_infinite(kind):
    infinity = 2 ** (kind.bit_width - 1) - 1
    name, cells, warnings = converted(pa.chunked_array([[infinity, 0], [-infinity]], kind))

    assert name in ("date", "timestamp")
    assert [cell[:10] for cell in cells] == ["infinity", "1970-01-01", "-infinity"]
    assert warnings == []


def test_chunks_agree_on_a_type_that_their_values_decide():
    column = pa.chunked_array([[1], [2**63]], pa.uint64())

    assert converted(column) == ("decimal", ["1", str(2**63)], [])


@pytest.mark.slow
@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(
        st.none()
        | st.lists(st.none() | st.fixed_dictionaries({"a": st.none() | st.lists(st.text())})),
        min_size=1,
    )
)
def test_nested_values_keep_their_shape(values):
    column = pa.array(values, pa.list_(pa.struct({"a": pa.list_(pa.string())})))

    assert converted(column[1:]) == ("json", values[1:], [])


def test_every_type_name_comes_back_from_its_arrow_type():
    names = ["text", "integer", "float", "decimal", "boolean", "date", "time", "timestamp"]
    names += ["timestamptz", "binary", "json"]
    schema = pa.schema({name: arrow_type(name, scale=2) for name in names})

    assert [column.type for column in columns_of(schema)] == names
    assert canonical(schema.empty_table())[0].schema == schema


@pytest.mark.parametrize(
    ("names", "distinct"),
    [
        (["x", "x_1", "x"], ["x", "x_1", "x_2"]),
        (["x", "x", "x_1"], ["x", "x_2", "x_1"]),
        (["id", "ID"], ["id", "ID_1"]),
        (["_source", ""], ["_source_1", "column_2"]),
    ],
)
def test_repeated_and_reserved_names_are_numbered(names, distinct):
    assert distinct_names(names, reserved=["_source"]) == distinct


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["", "x", "X", "x_1", "x_2", "x_1_1", "column_1"])))
def test_names_always_come_out_distinct_and_stay_so(names):
    distinct = distinct_names(names)

    assert len({name.lower() for name in distinct}) == len(names)
    assert distinct_names(distinct) == distinct
