"""Steps on the way into a real PostgreSQL."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.ingest_writer.change_events import COLUMNS, SCHEMA, UNCHANGED, event
from tests.ingest_writer.pipelines import Pipeline
from tests.ingest_writer.steps.conftest import derive, keep, step


@pytest.fixture
def pipeline(headrace, warehouse, name):
    with Pipeline(headrace.admin, warehouse, name) as made:
        yield made


def test_a_field_that_stays_absent_takes_its_columns_default(pipeline, warehouse):
    warehouse.execute(
        "create table sales (n int, sku text default 'none', total numeric(9, 2) default 0, "
        "sold timestamptz default '2026-01-01Z')"
    )
    steps = [
        step("rename", "item.code", to="sku"),
        step("upper", "sku"),
        derive("total", "qty * price"),
        step("cast", "sold", type="timestamptz", time_zone="Europe/Oslo"),
    ]
    pipeline.save({"table": "sales"}, normalise=steps).post(
        [
            {"n": 1, "item": {"code": "a"}, "qty": 3, "price": 0.1, "sold": "2026-07-01T12:00:00"},
            {"n": 2},
            {"n": 3, "item": {"code": None}, "sold": None},
            {"n": 4, "qty": 1, "price": 0.125},
        ]
    )

    pipeline.reaches(rows_written=3, rows_dead_lettered=1)
    assert list(map(tuple, warehouse.execute("select * from sales order by n"))) == [
        (1, "A", Decimal("0.3"), datetime(2026, 7, 1, 10, tzinfo=UTC)),
        (2, "none", None, datetime(2026, 1, 1, tzinfo=UTC)),
        (3, None, None, None),
    ]


def only_key(number):
    """A delete as PostgreSQL sends it by default, with filler in a column that is not null."""
    row = [
        *SCHEMA["fields"][0]["fields"][:2],
        {"field": "note", "type": "string", "optional": False},
    ]
    sides = [each | {"fields": row} for each in SCHEMA["fields"][:2]]
    return event("d", number, "") | {"schema": SCHEMA | {"fields": sides + SCHEMA["fields"][2:]}}


def test_a_mirror_follows_deletes_whatever_their_other_columns_hold(
    pipeline, warehouse, embedded_broker
):
    warehouse.create_table("mirror", COLUMNS | {"size": "int64"}, primary_key=["id"])
    topic = embedded_broker.create_topic()
    inserts = [event("c", number, "7") for number in range(1, 6)]
    updates = [event("u", 1, "x"), event("u", 3, "0"), event("u", 4, UNCHANGED)]
    embedded_broker.produce(
        topic, [*inserts, *updates, event("d", 1, "x"), only_key(2)], partition=0
    )
    pipeline.from_topic(embedded_broker, topic, envelope="debezium").save(
        {"table": "mirror", "mode": "upsert"},
        normalise=[
            derive("size", "length(note)"),
            step("cast", "note", type="integer"),
            step("cast", "note", type="text"),
            derive("id", "id + 100"),
        ],
        filters=[keep("note", "ne", "0")],
    )

    pipeline.reaches(lag=0, outbox_rows=0, rows_dead_lettered=2)

    assert sorted((row["id"], row["size"]) for row in warehouse.rows("mirror")) == [
        (104, 1),
        (105, 1),
    ]
