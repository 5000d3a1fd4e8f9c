"""The same events in Avro, with the registry's framing."""

import json
from collections.abc import Callable
from io import BytesIO

import fastavro
import httpx
import msgspec

from benchmarks import events

SCHEMA = {
    "type": "record",
    "name": "Sale",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "user", "type": "string"},
        {"name": "country", "type": "string"},
        {"name": "page", "type": "string"},
        {"name": "amount", "type": "double"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
NEW_YEAR_MS = 1_767_225_600_000


def registered(registry_url: str) -> Callable[[int], bytes]:
    """Registers the schema, and returns the counterpart of `events.value`."""
    url = f"{registry_url}/subjects/sales-value/versions"
    reply = httpx.post(url, json={"schema": json.dumps(SCHEMA)}, trust_env=False, timeout=60)
    prefix = b"\0" + reply.raise_for_status().json()["id"].to_bytes(4)
    schema = fastavro.parse_schema(SCHEMA)

    def value(n: int) -> bytes:
        event, message = msgspec.json.decode(events.value(n)) | {"at": NEW_YEAR_MS + n}, BytesIO()
        fastavro.schemaless_writer(message, schema, event)
        return prefix + message.getvalue()

    return value
