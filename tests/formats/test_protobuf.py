"""Protobuf's types as columns, its imports, and damaged Protobuf."""

import json
import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from google.protobuf.text_format import Parse

from headrace_shared.kafka.formats.readers.loading import compile_schema
from headrace_shared.kafka.formats.schema import InvalidSchema, SchemaSource
from tests.formats.decoding import columns, decode, objects, protobuf_class, rows, types, unframed

ORDER = """
syntax = "proto3";
package shop;
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
import "google/type/timeofday.proto";
message Order {
  enum State { NEW = 0; PAID = 1; }
  sint64 id = 1;
  uint64 big = 2;
  float ratio = 3;
  bytes raw = 4;
  State state = 5;
  optional int32 count = 6;
  oneof payment { string card = 7; bool cash = 8; }
  google.protobuf.Timestamp at = 9;
  google.protobuf.Duration took = 10;
  google.protobuf.DoubleValue weight = 11;
  google.protobuf.Struct extra = 12;
  google.type.Date day = 13;
  google.type.TimeOfDay opens = 14;
  confluent.type.Decimal price = 15 [(confluent.field_meta) = {
    params: [{key: "precision", value: "9"}, {key: "scale", value: "2"}]}];
  confluent.type.Decimal rate = 16;
  map<int32, State> states = 17;
  repeated double all = 18;
  Order parent = 19;
}
"""
FULL = """
id: -9223372036854775808 big: 18446744073709551615 ratio: 0.1 raw: "\\377" state: 7 count: 0
cash: false at { seconds: -1 nanos: 1000 } took { seconds: -1 nanos: -1 } weight { value: inf }
extra { fields { key: "a" value { list_value { values { bool_value: true } values {} } } } }
day { year: 2024 month: 2 day: 29 } opens { hours: 9 minutes: 30 }
price { value: "\\377" scale: 2 } rate { value: "\\001" scale: 20 }
states { key: 3 value: PAID } all: [nan, 1.5] parent { id: 1 }
"""


@pytest.fixture(scope="module")
def full():
    return Parse(FULL, protobuf_class("shop.Order", ORDER)()).SerializeToString()


@pytest.fixture(scope="module")
def orders():
    return unframed("protobuf", ORDER)


def test_each_type_gives_a_column_that_holds_its_value(orders, full):
    decoded = decode(orders, full)

    (row,) = rows(decoded)
    assert json.loads(row.pop("parent"))["id"] == 1
    kinds = types(columns(decoded))
    assert {name: (kinds[name], value) for name, value in row.items()} == {
        "id": ("integer", -(2**63)),
        "big": ("decimal(0)", 2**64 - 1),
        "ratio": ("float", 0.1),
        "raw": ("binary", b"\xff"),
        "state": ("text", "7"),
        "count": ("integer", 0),
        "card": ("text", None),
        "cash": ("boolean", False),
        "at": ("timestamptz", datetime(1969, 12, 31, 23, 59, 59, 1, UTC)),
        "took": ("decimal(9)", Decimal("-1.000000001")),
        "weight": ("float", math.inf),
        "extra": ("json", '{"a":[true,null]}'),
        "day": ("date", date(2024, 2, 29)),
        "opens": ("time", time(9, 30)),
        "price": ("decimal(2)", Decimal("-0.01")),
        "rate": ("text", "0.00000000000000000001"),
        "states": ("json", '{"3":"PAID"}'),
        "all": ("json", '["NaN",1.5]'),
    }


def test_an_absent_field_is_its_default_unless_the_schema_can_tell_that_it_is_unset(orders):
    (row,) = rows(decode(orders, b""))

    assert {name: value for name, value in row.items() if value is not None} == {
        "id": 0,
        "big": 0,
        "ratio": 0,
        "raw": b"",
        "state": "NEW",
        "states": "{}",
        "all": "[]",
    }


def test_proto2_has_declared_defaults_and_required_fields():
    fields = "required int32 a = 1; optional int32 b = 2 [default = 5]; optional string c = 3;"
    decoder = unframed("protobuf", f'syntax = "proto2"; message M {{ {fields} }}')

    decoded = decode(decoder, b"\x08\1", b"\x10\1", b"\x08\1\x1a\1\xff")

    assert decoded.values[0] == b'{"a":1,"b":5,"c":null}'
    assert "required" in decoded.problems[1] and "UTF-8" in decoded.problems[2]


@pytest.mark.parametrize(
    ("damaged", "problem"),
    [
        (b"\x22\xff\xff\xff\xff\x07a", "cut short"),
        (b"\x08\2\0", "not valid Protobuf"),
        (b"\x0a\1a\x10\1", "'id' has another type"),
        (b"\xf8\x07\1", "none of its schema's fields"),
    ],
)
def test_a_damaged_message_fails_alone(orders, damaged, problem):
    with_a_newer_field = b"\x08\2\xf8\x07\1"

    decoded = decode(orders, damaged, with_a_newer_field)

    assert list(decoded.problems) == [0] and problem in decoded.problems[0]
    assert json.loads(decoded.values[1])["id"] == 1


def test_any_changed_byte_gives_a_problem_or_a_whole_row(orders, full):
    chance = random.Random(1)
    changed = [full[:n] + chance.randbytes(1) + full[n + 1 :] for n in [*range(len(full))] * 5]

    decoded = decode(orders, *changed)

    assert 0 < len(decoded.problems) < len(changed)
    assert {len(json.loads(text)) for text in decoded.values if text} == {19}


def test_the_indexes_after_the_id_choose_the_type(mock_registry):
    text = """syntax = "proto3"; message A { int32 a = 1; }
        message B { map<string, string> m = 2; message C { int32 c = 1; } }"""
    framed = mock_registry.add(text, "PROTOBUF")
    paths = [b"\0", b"\2\0", b"\4\2\2", b"\2\4", b"\1", b"\x7e"]

    decoded = decode(
        mock_registry.decoder(), *(framed + each + b"\x08\1" for each in paths), framed
    )

    assert decoded.values[:3] == [b'{"a":1}', b'{"a":1}', b'{"c":1}']
    assert list(decoded.problems) == [3, 4, 5, 6]
    assert "type that its schema does not have" in decoded.problems[3]


def test_a_format_must_name_one_of_several_types():
    text = 'syntax = "proto3"; package p; message A { int32 a = 1; } message B { int32 b = 1; }'
    file = compile_schema(SchemaSource("PROTOBUF", text))

    assert file.named("B") is file.named("p.B")
    assert file.named("B").read(b"\x08\1") == {"b": 1}
    for name in (None, "C"):
        with pytest.raises(InvalidSchema, match=r"one of its types: p\.A, p\.B"):
            file.named(name)


def test_an_import_reaches_a_reference(mock_registry):
    mock_registry.add('syntax = "proto3"; message Shop { int32 id = 1; }', "PROTOBUF", subject="s")
    text = 'syntax = "proto3"; import "a/shop.proto"; message Order { Shop shop = 1; }'
    framed = mock_registry.add(text, "PROTOBUF", references={"a/shop.proto": "s"})

    decoded = decode(mock_registry.decoder(), framed + b"\0\x0a\2\x08\1")

    assert objects(decoded) == [{"shop": {"id": 1}}]


@pytest.mark.parametrize("path", ["{}/own.proto", "../own.proto", "own.proto", "0.proto"])
def test_an_import_reaches_no_file(tmp_path, monkeypatch, path):
    (tmp_path / "own.proto").write_text('syntax = "proto3"; message Own {}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    text = f'syntax = "proto3"; import "{path.format(tmp_path)}"; message M {{}}'

    with pytest.raises(InvalidSchema, match=r"line 1: Import .* was not found"):
        compile_schema(SchemaSource("PROTOBUF", text))


@pytest.mark.parametrize("name", ["{}/a.proto", "../a.proto", "a=b.proto", "a:b.proto", ""])
def test_a_reference_needs_a_relative_path_as_its_name(tmp_path, name):
    with pytest.raises(InvalidSchema, match="not a relative path"):
        compile_schema(SchemaSource("PROTOBUF", "message M {}", {name.format(tmp_path): ""}))


def test_a_batch_with_one_id_may_have_several_types(mock_registry):
    text = 'syntax = "proto3"; message A { int32 a = 1; } message B { int32 b = 1; }'
    framed = mock_registry.add(text, "PROTOBUF")

    decoded = decode(mock_registry.decoder(), framed + b"\2\0\x08\1", framed + b"\2\2\x08\1")

    assert objects(decoded) == [{"a": 1}, {"b": 1}]


@pytest.mark.parametrize("field", ["optional E e = 2 [default = A]", "repeated E e = 2"])
def test_a_number_that_a_closed_enum_lacks_does_not_pass_for_its_default(field):
    text = f"enum E {{ A = 0; }} message M {{ optional int32 id = 1; {field}; }}"

    decoded = decode(unframed("protobuf", text), b"\x08\1\x10\7", b"\x08\1\x10\0")

    assert list(decoded.problems) == [0] and "'e' has the value 7" in decoded.problems[0]
