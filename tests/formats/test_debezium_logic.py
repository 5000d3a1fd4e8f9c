"""The envelope, on mock events in the forms that Kafka Connect's converters write."""

import json
from base64 import b64encode
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_shared.kafka.formats.debezium.hint import envelope_hint
from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.encoding import Encoding
from tests.formats.decoding import avro, columns, connection, decode, objects, record, rows, types

UNAVAILABLE = "__debezium_unavailable_value"
CONNECT = "org.apache.kafka.connect.data."
TIME = "io.debezium.time."
DATA = "io.debezium.data."


def base64(value):
    return b64encode(value).decode()


def unscaled(number):
    return base64(number.to_bytes(number.bit_length() // 8 + 1, signed=True))


def kind(wire, name=None, /, **more):
    return {"type": wire, "name": name, "optional": True, **more}


def required(wire, name=None, /, **more):
    return kind(wire, name, optional=False, **more)


def struct(name=None, /, **fields):
    return kind("struct", name, fields=[{"field": key, **each} for key, each in fields.items()])


def array(items):
    return kind("array", items=items)


def decimal(scale, precision=20):
    parameters = {"scale": str(scale), "connect.decimal.precision": str(precision)}
    return kind("bytes", f"{CONNECT}Decimal", parameters=parameters)


ID, TEXT = required("int32"), kind("string")
VARIABLE = struct(f"{DATA}VariableScaleDecimal", scale=ID, value=required("bytes"))


def event(fields, op="c", before=None, after=None, **source):
    row = struct("shop.Value", **fields)
    schema = struct("shop.Envelope", before=row, after=row, source=struct(), op=TEXT)
    source = {"connector": "postgresql", "snapshot": "false"} | source
    payload = {"before": before, "after": after, "source": source, "op": op}
    return {"schema": schema, "payload": payload}


def flat(fields, **row):
    return {"schema": struct("shop.Value", **fields, __op=TEXT, __deleted=TEXT), "payload": row}


def read(*messages, key=None, headers=()):
    texts = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in messages]
    decoder = MessageDecoder(connection(), Encoding(envelope="debezium"))
    keys = [key and json.dumps(key).encode()] * len(texts)
    return decode(decoder, *texts, keys=keys, headers=[headers] * len(texts))


def insert(field, value):
    return read(event({"x": field}, after={"x": value}))


@pytest.mark.parametrize(
    ("field", "sent", "column_type", "value"),
    [
        (decimal(2), "B8Y=", "decimal(2)", Decimal("19.90")),
        (decimal(2), 19.9, "decimal(2)", Decimal("19.9")),  # decimal.format=NUMERIC
        (decimal(0, 50), unscaled(10**45), "text", str(10**45)),
        (decimal(-2), unscaled(5), "text", "500"),
        (VARIABLE, {"scale": 3, "value": unscaled(-1)}, "decimal(18)", Decimal("-0.001")),
        (kind("int32", f"{CONNECT}Date"), -1, "date", "1969-12-31"),
        (kind("int32", f"{CONNECT}Time"), 1, "time", "00:00:00.001"),
        (kind("int64", f"{CONNECT}Timestamp"), 1, "timestamp", "1970-01-01T00:00:00.001"),
        (kind("int32", f"{TIME}Date"), 20816, "date", "2026-12-29"),
        (kind("int32", f"{TIME}Time"), 1, "time", "00:00:00.001"),
        (kind("int64", f"{TIME}MicroTime"), 1, "time", "00:00:00.000001"),
        (kind("int64", f"{TIME}NanoTime"), 1, "time", "00:00:00.000000001"),
        (kind("int64", f"{TIME}Timestamp"), -1, "timestamp", "1969-12-31T23:59:59.999"),
        (kind("int64", f"{TIME}MicroTimestamp"), -1, "timestamp", "1969-12-31T23:59:59.999999"),
        (kind("int64", f"{TIME}NanoTimestamp"), 1, "timestamp", "1970-01-01T00:00:00.000000001"),
        (kind("int64", f"{TIME}NanoTimestamp"), -29_575_808_000, "timestamp", "infinity"),
        (kind("string", f"{TIME}IsoDate"), "2024-02-29Z", "date", "2024-02-29"),
        (kind("string", f"{TIME}IsoTime"), "12:00:00Z", "time", "12:00:00"),
        (
            kind("string", f"{TIME}IsoTimestamp"),
            "2024-02-29T12:00Z",
            "timestamp",
            "2024-02-29T12:00",
        ),
        (kind("string", f"{TIME}ZonedTime"), "10:00:00Z", "text", "10:00:00Z"),
        (kind("string", f"{TIME}ZonedTimestamp"), "infinity", "timestamptz", "infinity"),
        (kind("int32", f"{TIME}Year"), 2024, "integer", 2024),
        (kind("string", f"{TIME}Interval"), "P1M", "text", "P1M"),
        (kind("int64", f"{TIME}MicroDuration"), 1_500_000, "decimal(6)", Decimal("1.5")),
        (kind("int64", f"{TIME}NanoDuration"), -1, "decimal(9)", Decimal("-1E-9")),
        (kind("string", f"{DATA}Json"), '{"a": 1.10}', "json", {"a": Decimal("1.10")}),
        (kind("bytes", f"{DATA}Bits", parameters={"length": "10"}), "AQE=", "text", "0100000001"),
        (array(decimal(2)), ["B8Y=", None], "json", [Decimal("19.90"), None]),
        (kind("map", values=kind("int32", f"{TIME}Date")), {"a": 0}, "json", {"a": "1970-01-01"}),
        (struct(a=decimal(1)), {"a": "AQ=="}, {"a": "decimal(1)"}, {"a": Decimal("0.1")}),
    ],
)
def test_each_logical_type_is_decoded(field, sent, column_type, value):
    decoded = insert(field, sent)

    assert objects(decoded) == [{"_op": "insert", "x": value}]
    assert types(columns(decoded)) == {"_op": "text", "x": column_type}
    assert objects(insert(field, None)) == [{"_op": "insert", "x": None}]


@pytest.mark.parametrize(
    ("field", "sent"), [(decimal(9), "AQ=="), (kind("int64", f"{TIME}NanoDuration"), 1)]
)
def test_a_small_decimal_has_no_exponent_which_tidepool_would_refuse(field, sent):
    assert insert(field, sent).values == [b'{"_op":"insert","x":0.000000001}']


@given(
    st.integers(-(10**38) + 1, 10**38 - 1),
    st.integers(0, 38),
    st.datetimes(),
    st.text('a"\\\n\0é😀'),
)
def test_a_stream_gets_any_row_exactly(digits, scale, moment, text):
    since_1970 = moment - datetime.fromisoformat("1970-01-01")
    fields = {
        "amount": decimal(scale, 38),
        "day": kind("int32", f"{TIME}Date"),
        "at": kind("int64", f"{TIME}MicroTimestamp"),
        "note": TEXT,
    }
    sent = [unscaled(digits), since_1970.days, since_1970 // timedelta(microseconds=1), text]

    (row,) = rows(read(event(fields, "u", after=dict(zip(fields, sent, strict=True)))))

    amount = Decimal(f"{digits}E-{scale}")
    assert row == {
        "_op": "update",
        "amount": amount,
        "day": moment.date(),
        "at": moment,
        "note": text,
    }


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        (TEXT, UNAVAILABLE),
        (TEXT, UNAVAILABLE.encode().hex()),
        (kind("bytes"), base64(UNAVAILABLE.encode())),
        (kind("string", f"{DATA}Json"), UNAVAILABLE),
        (kind("string", f"{DATA}Json"), f'{{"{UNAVAILABLE}":"{UNAVAILABLE}"}}'),
        (kind("map", values=TEXT), {UNAVAILABLE: UNAVAILABLE}),
        (array(TEXT), [UNAVAILABLE]),
        (array(kind("int64")), list(UNAVAILABLE.encode())),
        (array(kind("string", f"{DATA}Uuid")), ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        (array(kind("float")), None),
        (array(kind("int16")), None),
        (array(decimal(2)), None),
        (kind("bytes", f"{DATA}Bits", parameters={"length": str(2**31 - 1)}), None),
        (struct(f"{DATA}geometry.Geometry", wkb=kind("bytes")), None),
        (struct(f"{DATA}SparseDoubleVector", dimensions=kind("int16")), None),
    ],
)
def test_each_form_of_an_unchanged_value_is_left_out(field, sent):
    decoded = read(event({"id": ID, "x": field}, "u", after={"id": 1, "x": sent}))

    assert (objects(decoded), decoded.unchanged) == ([{"_op": "update", "id": 1}], {0: ["x"]})


def test_a_null_is_data_where_it_cannot_stand_for_an_unchanged_value():
    floats, null = {"x": array(kind("double"))}, {"x": None}

    decoded = read(
        event(floats, "c", after=null),
        event(floats, "u", before=null, after=null),
        event(floats, "u", after=null, connector="mysql"),
        event({"x": array(TEXT)}, "u", after=null),
    )

    assert ([row["x"] for row in objects(decoded)], decoded.unchanged) == ([None] * 4, {})
    new_key = read(event(floats, "c", after=null), headers=[("__debezium.oldkey", b"{}")])
    assert new_key.unchanged == {0: ["x"]}


ACCOUNT = {
    "id": ID,
    "name": required("string"),
    "balance": required("int64"),
    "state": kind("string", default="new"),
    "note": TEXT,
}
FILLED = {"id": 7, "name": "", "balance": 0, "state": "new", "note": None}


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ({}, ["id"]),
        ({"id": 0}, ["id"]),
        ({"name": "Ada"}, ["id", "name"]),  # the identity may be an index on these two
        ({"note": "proves that the identity is FULL"}, list(ACCOUNT)),
        ({"state": "closed"}, list(ACCOUNT)),
    ],
)
def test_a_delete_leaves_out_what_may_be_filler_and_says_so(sent, kept):
    before = FILLED | sent

    decoded = read(event(ACCOUNT, "d", before, snapshot=None), key={"id": before["id"]})

    assert objects(decoded) == [{"_op": "delete"} | {name: before[name] for name in kept}]
    assert decoded.doubtful.get(0, []) == sorted(ACCOUNT.keys() - kept)
    assert decoded.unchanged == {}


def test_a_delete_from_a_database_that_sends_whole_rows_keeps_its_zeros():
    decoded = read(event(ACCOUNT, "d", FILLED, connector="mysql"))

    assert objects(decoded) == [{"_op": "delete", **FILLED}]


def test_a_delete_whose_key_is_filler_is_refused():
    decoded = read(event(ACCOUNT, "d", FILLED | {"id": 0, "name": "Ada"}), key={"id": 0})

    assert "its key may be made up" in decoded.problems[0]


def test_a_default_is_doubtful_unless_the_converter_keeps_nulls():
    fields = {
        "state": kind("string", default="new"),
        "level": required("int32", default=1),
        "day": kind("int32", f"{TIME}Date", default=0),
    }
    defaults, others = (
        {"state": "new", "level": 1, "day": 0},
        {"state": "old", "level": 1, "day": 1},
    )

    decoded = read(
        event(fields, after=defaults),
        event(fields, "r", after=defaults, snapshot="true"),
        event(fields, after=defaults, snapshot=None),
        event(fields, after=others),
    )

    assert decoded.doubtful == {0: ["state", "day"], 1: ["state", "day"]}
    assert [(row["state"], row["day"]) for row in objects(decoded)] == [
        ("new", None),
        ("new", None),
        ("new", "1970-01-01"),
        ("old", "1970-01-02"),
    ]


def test_a_tables_own_op_column_gets_another_name():
    decoded = read(
        event({"_op": TEXT}, after={"_op": "mine"}),
        event({"_op": TEXT}, "u", after={"_op": UNAVAILABLE}),
    )

    assert objects(decoded) == [{"_op": "insert", "_op_1": "mine"}, {"_op": "update"}]
    assert decoded.unchanged == {1: ["_op_1"]}


def test_a_key_loses_its_schema_and_is_decoded():
    key = {"schema": struct(day=kind("int32", f"{TIME}Date")), "payload": {"day": 1}}

    assert read(event({"id": ID}, after={"id": 1}), key=key).keys == [b'{"day":"1970-01-02"}']


def test_a_flattened_event_with_its_operation_is_read():
    fields = {"id": ID, "total": decimal(2) | {"optional": False}, "__table": TEXT}

    decoded = read(
        flat(fields, id=1, total="B8Y=", __table="t", __op="c", __deleted="false"),
        flat(fields, id=1, total="AA==", __table="t", __op="d", __deleted="true"),
        key={"id": 1},
    )

    assert objects(decoded) == [
        {"_op": "insert", "id": 1, "total": Decimal("19.90"), "__table": "t"},
        {"_op": "delete", "id": 1, "__table": "t"},
    ]


SOUND = event({"id": ID}, after={"id": 1})


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (SOUND["payload"], "schemas.enable=true"),
        (SOUND | {"schema": None}, "schemas.enable=true"),
        (flat({"id": ID}, id=1), "add.fields=op"),
        (flat({"id": ID}, id=1, __op="c"), "handling.mode=rewrite"),
        (event({"id": ID}, "t"), "truncates its table"),
        ({"ts_ms": 1}, "a heartbeat"),
        ({"op": "m", "source": {}, "message": {}}, "a logical decoding message"),
        ({"source": {}, "ddl": "drop table t"}, "a schema change"),
        ({"status": "END", "id": "1", "event_count": 2}, "a transaction's boundary"),
        ({"id": 1}, "remove `envelope`"),
        ([], "remove `envelope`"),
        (event({"id": ID}, "x", after={"id": 1}), "not one of Debezium's"),
        (SOUND | {"schema": struct(after=TEXT)}, "MongoDB"),
        (event({"x": kind("int64", f"{TIME}PicoTime")}, after={"x": 1}), "time.precision.mode"),
        (json.dumps(SOUND).encode()[:-1], "not JSON"),
        (SOUND | {"schema": {"type": "other"}}, "not one of Kafka Connect's"),
        (event({"x": kind("bytes", f"{CONNECT}Decimal")}, after={}), "schema is invalid"),
        (event({"id": ID}), "has no row"),
        (event({"id": ID}, after={"other": 1}), "'other' does not match"),
        (event({"x": decimal(2)}, after={"x": "B8Y"}), "'x' does not match"),
        (event({"x": kind("int32", f"{TIME}Date")}, after={"x": 1.5}), "'x' does not match"),
        (event({"x": kind("string", f"{DATA}Json")}, after={"x": '1,"y":2'}), "'x' does not match"),
    ],
)
def test_a_message_with_no_row_says_why_and_spoils_no_other(message, reason):
    decoded = read(SOUND, message, SOUND)

    assert decoded.values == [b'{"_op":"insert","id":1}', b"", b'{"_op":"insert","id":1}']
    assert reason in decoded.problems[1]


def test_an_avro_schema_without_connects_names_is_refused():
    row = record("Value", day="int")
    schema = record(after=row, source=record("Source"), op="string")
    encoding = Encoding(envelope="debezium", format={"type": "avro", "schema": json.dumps(schema)})
    message = avro(schema, {"after": {"day": 1}, "source": {}, "op": "c"})

    decoded = decode(MessageDecoder(connection(), encoding), message)

    assert "connect.meta.data=true" in decoded.problems[0]


def test_a_floats_default_is_known_at_double_precision_too():
    row = record("Value", id="int", rate=["float", "null"])
    row["fields"][1]["default"] = 0.10000000149011612
    schema = record(before=row, after=["null", "Value"], source=record("Source"), op="string")
    text = json.dumps(schema | {"connect.name": "shop.Envelope"})
    encoding = Encoding(envelope="debezium", format={"type": "avro", "schema": text})
    delete = {"before": {"id": 7, "rate": 0.1}, "after": None, "source": {}, "op": "d"}

    decoder = MessageDecoder(connection(), encoding)
    decoded = decode(decoder, avro(schema, delete), keys=[b'{"id":7}'])

    assert objects(decoded) == [{"_op": "delete", "id": 7}]


def test_what_json_or_an_integer_cannot_hold_spoils_only_its_own_event():
    days = {"x": kind("map", values=kind("int32", f"{TIME}Date"))}
    bits = event({"x": kind("bytes", f"{DATA}Bits", parameters={"length": "N"})}, after={"x": ""})
    endless = json.dumps(bits).replace('"N"', "1e99999999999").encode()

    decoded = read(*(event(days, after={"x": [[key, 1]]}) for key in (1, None)), endless)

    assert list(decoded.problems) == [1, 2]


def _places(value):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield value, key
        if isinstance(member, dict | list):
            yield from _places(member)


JUNK = st.sampled_from([None, True, -1, 10**30, 1.5, "", "x", "d", [], [[]], {}, {"a": []}])


@given(st.sampled_from("cud"), st.randoms(use_true_random=False), JUNK)
def test_a_damaged_event_gives_an_object_or_a_reason(op, random, junk):
    fields = {
        "a": decimal(2) | {"default": "AQ=="},
        "b": VARIABLE,
        "c": array(kind("int32", f"{TIME}Date")),
        "d": kind("bytes", f"{DATA}Bits", parameters={"length": "3"}),
        "e": struct(f=kind("string", f"{DATA}Json")),
    }
    row = {"a": "AQ==", "b": {"scale": 1, "value": "AQ=="}, "c": [1], "d": "AQ==", "e": {"f": "1"}}
    text = json.dumps(event(fields, op, before=row if op == "d" else None, after=row))
    places = range(len(list(_places(json.loads(text)))))
    messages = []
    for place in random.sample(places, 20):
        messages.append(json.loads(text))
        parent, key = list(_places(messages[-1]))[place]
        parent[key] = junk

    decoded = read(*messages, key={"a": 1})

    for position, value in enumerate(decoded.values):
        assert position in decoded.problems or "_op" in json.loads(value)


def test_the_hint_is_for_change_events_that_are_read_without_the_envelope():
    def found(*names):
        return [StreamColumn(name=name, type="json") for name in names]

    envelope = found("op", "source", "before", "after")
    wrapped = [StreamColumn(name="payload", type="json", fields=envelope)]

    assert envelope_hint(Encoding(), envelope)
    assert envelope_hint(Encoding(), wrapped)
    assert not envelope_hint(Encoding(), found("op", "before", "after"))
    assert not envelope_hint(Encoding(envelope="debezium"), envelope)
