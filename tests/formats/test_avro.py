"""Avro's types as columns, and damaged Avro."""

import json
import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count
from uuid import UUID

import pytest

from headrace_shared.kafka.formats.readers.loading import compile_schema
from headrace_shared.kafka.formats.schema import SchemaSource
from headrace_stream_window.schema.parsing import Parser
from tests.formats.decoding import avro, columns, decode, objects, record, rows, types, unframed

ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
LONGEST = Decimal("-" + "9" * 28 + "." + "9" * 10)
MOMENT = datetime(2024, 2, 29, 23, 59, 59, 123456)


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


def decimal(precision, scale):
    return logical("bytes", "decimal", precision=precision, scale=scale)


def array(items):
    return {"type": "array", "items": items}


def read(schema, *values):
    return decode(unframed("avro", schema), *(avro(schema, value) for value in values))


SCALARS = [
    ("boolean", True, "boolean", True),
    ("int", -(2**31), "integer", -(2**31)),
    ("long", 2**63 - 1, "integer", 2**63 - 1),
    ("float", 0.1, "float", 0.1),
    ("float", -math.inf, "float", -math.inf),
    ("double", 1e300, "float", 1e300),
    ("string", 'é"\n', "text", 'é"\n'),
    ("bytes", b"\0\xff", "binary", b"\0\xff"),
    (decimal(38, 10), LONGEST, "decimal(10)", LONGEST),
    (decimal(20, 18), Decimal(0), "decimal(18)", Decimal(0)),
    (decimal(60, 2), Decimal("9" * 50 + ".10"), "text", "9" * 50 + ".10"),
    (logical("int", "date"), date(1, 1, 1), "date", date(1, 1, 1)),
    (logical("int", "time-millis"), 86_399_999, "time", time(23, 59, 59, 999_000)),
    (logical("long", "time-micros"), 1, "time", time(0, 0, 0, 1)),
    (
        logical("long", "timestamp-millis"),
        -1,
        "timestamptz",
        datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC),
    ),
    (logical("long", "local-timestamp-micros"), MOMENT, "timestamp", MOMENT),
    (logical("long", "local-timestamp-nanos"), 1_709_251_199_123_456_000, "timestamp", MOMENT),
    (logical("string", "uuid"), ID, "text", str(ID)),
    (logical("long", "unheard-of"), 5, "integer", 5),
]
NAMED = [
    ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", "text", "B"),
    ({"type": "fixed", "name": "F", "size": 2}, b"ab", "binary", b"ab"),
    (logical("fixed", "uuid", name="U", size=16), ID.bytes, "text", str(ID)),
    (
        logical("fixed", "decimal", name="D", size=4, precision=9, scale=2),
        Decimal("-0.01"),
        "decimal(2)",
        Decimal("-0.01"),
    ),
]


@pytest.mark.parametrize(("kind", "written", "column", "expected"), SCALARS + NAMED)
def test_each_type_gives_a_column_that_holds_its_value(kind, written, column, expected):
    decoded = read(record(x=["null", kind]), {"x": written}, {"x": None})

    assert types(columns(decoded)) == {"x": column}
    assert rows(decoded) == [{"x": expected}, {"x": None}]


def test_json_keeps_nanoseconds_and_numbers_that_are_not_finite():
    schema = record(at=logical("long", "timestamp-nanos"), all=array("double"))

    decoded = read(schema, {"at": 1, "all": [math.nan, math.inf]})

    assert objects(decoded) == [
        {"at": "1970-01-01T00:00:00.000000001Z", "all": ["NaN", "Infinity"]}
    ]


def test_a_small_decimal_is_written_in_plain_digits():
    decoded = read(record(x=array(decimal(20, 10))), {"x": [Decimal(0), Decimal("-1E-10")]})

    assert decoded.values == [b'{"x":[0.0000000000,-0.0000000001]}']


def test_a_time_that_no_column_holds_is_mistyped_and_the_rest_of_its_row_is_kept():
    schema = record(
        n="int",
        at=logical("long", "timestamp-millis"),
        day=logical("int", "date"),
        clock=logical("int", "time-millis"),
    )
    decoded = read(schema, {"n": 1, "at": 2**63 - 1, "day": -719_529, "clock": 86_400_000})

    assert objects(decoded) == [
        {"n": 1, "at": "+292278994-08-17T07:12:55.807Z", "day": "-0001-12-31", "clock": "24:00:00"}
    ]
    parsed = Parser(columns(decoded)).parse(decoded.values)
    assert parsed.mistyped_columns == {"at", "day", "clock"}
    assert [each.to_pylist() for each in parsed.arrays] == [[1], [None], [None], [None]]


def test_each_branch_of_a_union_is_converted_by_its_own_type():
    day, at = logical("int", "date"), logical("long", "timestamp-millis")
    schema = record(when=["null", day, at], n=["int", "long"])

    decoded = decode(unframed("avro", schema), b"\2\2\0\2", b"\4\2\2\2", b"\0\0\0")

    assert types(columns(decoded)) == {"when": "json", "n": "integer"}
    assert [each["when"] for each in objects(decoded)] == [
        "1970-01-02",
        "1970-01-01T00:00:00.001Z",
        None,
    ]


def test_a_union_of_records_has_all_their_fields_and_says_which_it_was():
    schema = [record("shop.Made", id="long", by="string"), record("shop.Deleted", id="long")]

    decoded = read(schema, ("shop.Made", {"id": 1, "by": "a"}), ("shop.Deleted", {"id": 1}))

    assert rows(decoded) == [
        {"_type": "shop.Made", "id": 1, "by": "a"},
        {"_type": "shop.Deleted", "id": 1, "by": None},
    ]


def test_a_recursive_type_is_json_where_it_recurs_and_is_still_converted():
    schema = record("Node", next=["null", "Node"], day=logical("int", "date"))

    decoded = read(schema, {"next": {"next": None, "day": 1}, "day": 0})

    assert types(columns(decoded)) == {"next": "json", "day": "date"}
    assert objects(decoded) == [{"next": {"next": None, "day": "1970-01-02"}, "day": "1970-01-01"}]


def test_a_value_that_is_no_record_is_the_column_value():
    assert rows(read("string", "a")) == [{"value": "a"}]


def test_names_that_sql_cannot_tell_apart_are_numbered():
    decoded = read(record(_key="int", id="int", ID="int"), {"_key": 1, "id": 2, "ID": 3})

    assert rows(decoded) == [{"_key_1": 1, "id": 2, "ID_1": 3}]


def test_a_record_too_deep_or_too_wide_for_columns_is_json():
    deep, value = "int", 1
    for level in range(12):
        deep, value = record(f"R{level}", x=deep), {"x": value}
    fields = {f"f{n}": "int" for n in range(2100)}
    schema = record(deep=deep, wide=record("Wide", **fields))

    (row,) = rows(read(schema, {"deep": value, "wide": dict.fromkeys(fields, 0)}))

    assert json.loads(row["deep"]["x"]["x"]["x"]["x"]["x"]["x"]["x"]) == {
        "x": {"x": {"x": {"x": {"x": 1}}}}
    }
    assert len(json.loads(row["wide"])) == 2100
    assert len(columns(read(record(**fields), dict.fromkeys(fields, 0)))) == 2000


def test_connects_annotations_are_kept():
    kind = {"type": "int", "connect.name": "a.Date", "connect.parameters": {"p": "1"}}

    root = compile_schema(SchemaSource("AVRO", json.dumps(record(x=array(["null", kind]))))).root

    found = root.fields["x"].items
    assert (found.connect_name, found.connect_parameters) == ("a.Date", {"p": "1"})


HUGE = b"\xfe" + b"\xff" * 7 + b"\x7f"


@pytest.mark.parametrize(
    ("kind", "sound", "damaged", "problem"),
    [
        ("string", b"\2a", b"\4a", "cut short"),
        ("string", b"\2a", b"\2ab", "left over"),
        ("string", b"\2a", b"\2\xff", "not UTF-8"),
        ("bytes", b"\0", HUGE, "cut short"),
        (array("int"), b"\0", HUGE + b"\0", "cut short"),
        (array("null"), b"\4\0", HUGE + b"\0", "empty values"),
        (array(record("Empty", x="null")), b"\4\0", HUGE + b"\0", "empty values"),
        (["null", "int"], b"\0", b"\1\2", "not written with its schema"),
        (NAMED[0][0], b"\2", b"\1", "index out of range"),
        (["null", "Event"], b"\2\0", b"\2" * 100_000 + b"\0", "nested too deeply"),
        (decimal(9, 2), b"\2\1", avro("bytes", b"\1" * 100_000), "too many digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_message_fails_alone(kind, sound, damaged, problem):
    decoded = decode(unframed("avro", record(x=kind)), sound, damaged, sound)

    assert list(decoded.problems) == [1] and problem in decoded.problems[1]
    assert decoded.values[0] == decoded.values[2] != decoded.values[1] == b""
    assert list(decoded.schemas.values()) == [[0, 2]]


def random_type(chance, names, depth):
    """A type, a value to write, and the cell that a stream should hold, or `...` for json."""
    shape = chance.choice(
        ["scalar", "scalar", "optional", "record", "array", "map"][: 2 + depth * 4]
    )
    if shape == "scalar":
        kind, written, _, expected = chance.choice(SCALARS)
        return kind, written, expected
    if shape == "record":
        return random_record(chance, names, depth - 1)
    kind, written, expected = random_type(chance, names, depth - 1)
    if shape == "array":
        return array(kind), [written] * chance.randrange(3), ...
    if shape == "map":
        return {"type": "map", "values": kind}, {"k": written}, ...
    kind = kind if isinstance(kind, list) else ["null", kind]
    return (kind, None, None) if chance.random() < 0.3 else (kind, written, expected)


def random_record(chance, names, depth):
    fields = {f"f{n}": random_type(chance, names, depth) for n in range(chance.randint(1, 5))}
    kinds, written, expected = ({key: each[n] for key, each in fields.items()} for n in range(3))
    return record(f"R{next(names)}", **kinds), written, expected


def matches(cell, expected):
    if isinstance(expected, dict):
        return all(matches(cell[key], each) for key, each in expected.items())
    return isinstance(json.loads(cell), list | dict) if expected is ... else cell == expected


def test_any_schema_is_read_exactly_and_any_damage_is_contained():
    chance = random.Random(1)
    for _ in range(60):
        schema, written, expected = random_record(chance, count(), 3)
        decoder, sound = unframed("avro", schema), avro(schema, written)

        assert matches(rows(decode(decoder, sound))[0], expected), schema

        cuts = chance.choices(range(len(sound)), k=10)
        assert len(decode(decoder, *(sound[:cut] for cut in cuts)).problems) == 10
        changed = decode(decoder, *(sound[:n] + chance.randbytes(1) + sound[n + 1 :] for n in cuts))
        for position, text in enumerate(changed.values):
            assert position in changed.problems or json.loads(text).keys() == written.keys()


def test_bytes_that_one_message_lacks_and_the_next_has_to_spare_spoil_both():
    decoded = decode(unframed("avro", record(x="string")), b"\4a", b"b\2c", b"\2d")

    assert (list(decoded.problems), decoded.values) == ([0, 1], [b"", b"", b'{"x":"d"}'])


EXTREMES = [
    ("double", math.nan),
    ("double", -0.0),
    ("float", math.nan),
    (["int", "long"], 5),
    (["null", logical("int", "date"), logical("long", "timestamp-millis")], date(2024, 1, 1)),
    (decimal(38, 0), Decimal(10**38 - 1)),
    *((logical("int", "date"), days) for days in (-719_163, -719_162, 2_932_896, 2_932_897)),
    *(
        (logical("long", f"{prefix}timestamp-{unit}"), seconds * 10**digits + step)
        for prefix in ("", "local-")
        for unit, digits in (("millis", 3), ("micros", 6))
        for seconds in (-62_135_596_800, 253_402_300_800)  # where the years 1 to 9999 start and end
        for step in (-1, 0)
    ),
]


def test_the_way_straight_to_arrow_gives_what_the_way_through_json_does():
    chance, straight = random.Random(3), 0
    for kind, written, *_ in SCALARS + NAMED + EXTREMES:
        schema = record(x=kind if isinstance(kind, list) else ["null", kind], n="int")
        decoder, sound = unframed("avro", schema), avro(schema, {"x": written, "n": 1})
        found = columns(decode(decoder, sound))
        cuts = chance.choices(range(len(sound)), k=10)
        for other in [b"\0\0", *(sound[:n] + chance.randbytes(1) + sound[n + 1 :] for n in cuts)]:
            batch = [sound, other], [None] * 2, [()] * 2
            if arrays := decoder.decode_to_arrow(*batch, found):
                decoded = decoder.decode(*batch)
                parsed = Parser(found).parse(decoded.values, decoded.schemas)
                assert not parsed.mistyped and not parsed.malformed, schema
                assert [(each.type, repr(each.to_pylist())) for each in arrays] == [
                    (each.type, repr(each.to_pylist())) for each in parsed.arrays
                ]
                straight += 1
    assert straight > 150


def test_a_batch_decodes_as_its_messages_do_alone(mock_registry):
    chance = random.Random(2)
    for _ in range(30):
        schema, written, _ = random_record(chance, count(), 2)
        sound, decoder = mock_registry.add(schema) + avro(schema, written), mock_registry.decoder()
        cut = chance.randrange(5, len(sound))
        kinds = [sound, sound[:cut], sound + b"\0", sound[:cut] + b"\2" + sound[cut + 1 :]]
        batch = chance.choices(kinds, [6, 1, 1, 1], k=4)

        alone = [decode(decoder, each).values[0] for each in batch]

        assert decode(decoder, *batch).values == alone
