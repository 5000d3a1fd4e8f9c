"""The mapping that is suggested for a table and some messages."""

import json

import pytest

from headrace_ingest_writer.mapping.decoded import DecodedMessages, MessageDetails
from headrace_ingest_writer.mapping.suggestions import SeenFields, suggest_mapping
from headrace_ingest_writer.mapping.table import Table, TableColumn, misfits
from headrace_ingest_writer.sinks.postgres.columns import NO_MODIFIER, PostgresType


def column(name, kind="text", *, nullable=True, **options):
    return TableColumn(
        name, PostgresType(kind, kind, NO_MODIFIER, False, kind), nullable, **options
    )


def suggested(columns, *messages, key=(), from_kafka=False):
    """By column. Every suggestion must fit its table."""
    texts = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in messages]
    details = [MessageDetails([("h", b"1")], b"7", 0, 5, 1_700_000_000_000) for _ in texts]
    decoded = DecodedMessages(texts, texts, texts.__getitem__, details if from_kafka else ())
    table = Table("orders", columns, key)
    mappings = suggest_mapping(table, SeenFields(decoded, is_from_kafka=from_kafka))
    assert misfits(table, mappings, replaces=False) == []
    return {
        each.name: each.model_dump(exclude_defaults=True, exclude={"name"}) for each in mappings
    }


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ({"shop_id": "a", "shopId": "a", "shop": {"id": "a"}}, "shop_id"),
        ({"shopId": "a", "shop": {"id": "a"}}, "shopId"),
        ({"SHOP-ID": "a"}, "SHOP-ID"),
        ({"shop": {"id": "a"}}, "shop.id"),
        ({"shop.id": "a"}, "shop.id"),
        ({"shopId": "a", "ShopID": "a", "shop": {"id": "a"}}, None),
        ({"shop": {"id": "a"}, "Shop": {"id": "a"}}, None),
        ({"id": "a", "order": {"shop_id": "a"}, 'sh"op': "a", "": "a"}, None),
        ({"n": 1, "shop" + "." * 40 + "id": "a"}, None),
    ],
)
def test_a_column_gets_its_closest_field_and_never_one_of_two_equals(message, field):
    mapping = suggested([column("shop_id")], message).get("shop_id")
    assert (mapping and mapping.get("field", "shop_id")) == field


def test_a_field_with_a_columns_exact_name_goes_to_no_other_column():
    assert list(suggested([column("shop_id"), column("shopid")], {"shopid": "a"})) == ["shopid"]


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("text", ["a", None], {"type": "text"}),
        ("text", [{"a": 1}, [2]], {"type": "json"}),
        ("text", ["a", 1, 2], {"type": "text"}),
        ("jsonb", ["a"], {"type": "json"}),
        ("float8", [1.5], {"type": "float"}),
        ("float8", [1.5, "2.5"], {"type": "decimal"}),
        ("int8", ["many"], {"type": "bigint"}),
        ("timestamptz", ["2026-01-31T12:00:00Z"], {"type": "timestamp"}),
        ("timestamptz", [1_700_000_000.5], {"type": "timestamp", "unit": "s"}),
        ("timestamp", [1_700_000_000_000, 0], {"type": "timestamp", "unit": "ms"}),
        ("timestamptz", [1_700_000_000 * 10**6], {"type": "timestamp", "unit": "us"}),
        ("timestamptz", [1_700_000_000 * 10**9], {"type": "timestamp", "unit": "ns"}),
        ("timestamptz", [1_700_000_000, 1_700_000_000_000], {"type": "timestamp"}),
        ("timestamp", [20260131], {"type": "timestamp"}),
    ],
)
def test_the_type_and_the_unit_follow_the_values(kind, values, expected):
    assert suggested([column("x", kind)], *({"x": each} for each in values)) == {"x": expected}


def test_the_table_decides_what_is_left_out_and_what_may_be_null():
    columns = [
        column("id", nullable=False, has_default=True),
        column("needed", nullable=False),
        column("status", nullable=False, has_default=True),
        column("note"),
        column("made", is_filled=True),
        column("price", "money"),
    ]
    text = {"type": "text"}
    required = dict.fromkeys(["id", "needed"], text | {"nullable": False})
    by_name = required | {"status": text, "note": text}

    assert suggested(columns, {"made": "a", "price": "1"}, key=["id"]) == required
    assert suggested(columns, {"status": "a"}, key=["id"]) == required | {"status": text}
    assert suggested(columns, key=["id"]) == by_name
    assert suggested(columns, b"\xff", b"[1]", b"", key=["id"]) == by_name


def test_kafkas_own_fields_go_only_to_columns_that_are_named_for_them():
    columns = [
        column("kafka_key", "int8"),
        column("_offset", "int8"),
        column("message_headers"),
        column("kafka_partition", "int4"),
        column("timestamp", "timestamptz"),
    ]
    message = {"kafkaPartition": 1}
    own = {"kafka_partition": {"type": "integer", "field": "kafkaPartition"}}

    assert suggested(columns, message) == own
    assert suggested(columns, message, from_kafka=True) == own | {
        "kafka_key": {"type": "bigint", "field": "_key"},
        "_offset": {"type": "bigint"},
        "message_headers": {"type": "json", "field": "_headers"},
    }
