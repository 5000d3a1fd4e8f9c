"""Mock events in the form of Debezium's JSON converter."""

from decimal import Decimal

from headrace_cli.demo.tidepool_stand_in import Column

UNCHANGED = "__debezium_unavailable_value"
TOTAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
ROW = [
    {"field": "id", "type": "int32", "optional": False},
    {"field": "total", "type": "bytes", "optional": True, **TOTAL},
    {"field": "note", "type": "string", "optional": True},
]
SOURCE = [{"field": "connector", "type": "string"}]
SCHEMA = {
    "type": "struct",
    "name": "shop.public.orders.Envelope",
    "fields": [
        {"field": "before", "type": "struct", "optional": True, "fields": ROW},
        {"field": "after", "type": "struct", "optional": True, "fields": ROW},
        {"field": "source", "type": "struct", "fields": SOURCE},
        {"field": "op", "type": "string"},
    ],
}
COLUMNS = {"id": Column("int64", nullable=False), "total": "decimal(9,2)", "note": "string"}
KEY = {"name": "id", "type": "bigint", "nullable": False}
PRICE = Decimal("19.90")


def event(op, number, note=None):
    row = {"id": number, "total": None if op == "d" else "B8Y=", "note": note}
    before, after = (row, None) if op == "d" else (None, row)
    payload = {"before": before, "after": after, "source": {"connector": "postgresql"}, "op": op}
    return {"schema": SCHEMA, "payload": payload}
