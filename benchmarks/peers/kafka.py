"""Plain aiokafka, on the event loop that Headrace uses."""

import gc
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from io import BytesIO
from typing import Any

import asyncpg
import fastavro
import httpx
import uvloop
from aiokafka import AIOKafkaConsumer

from benchmarks import avro_events
from benchmarks.watch import Watch

BATCH = 5000
RARE_GC = (100_000, 50, 100)


@asynccontextmanager
async def _from_the_start(brokers: str, topic: str) -> AsyncIterator[AIOKafkaConsumer]:
    async with AIOKafkaConsumer(
        topic, bootstrap_servers=brokers, auto_offset_reset="earliest"
    ) as consumer:
        yield consumer


def bare_loop(watch: Watch, brokers: str, topic: str, count: int, rare_gc: bool) -> int:
    """The floor: it receives the messages, and looks at none."""

    async def consume() -> int:
        received = 0
        async with _from_the_start(brokers, topic) as consumer:
            with watch:
                while received < count:
                    received += sum(map(len, (await consumer.getmany(timeout_ms=1000)).values()))
        return received

    if rare_gc:
        gc.set_threshold(*RARE_GC)
    return uvloop.run(consume())


def avro_loop(watch: Watch, brokers: str, topic: str, count: int) -> int:
    """Receives and decodes the messages, with a schema that it knows already, and keeps none."""
    schema = fastavro.parse_schema(avro_events.SCHEMA)

    async def consume() -> int:
        decoded = 0
        async with _from_the_start(brokers, topic) as consumer:
            with watch:
                while decoded < count:
                    for messages in (await consumer.getmany(timeout_ms=1000)).values():
                        for message in messages:
                            event = fastavro.schemaless_reader(BytesIO(message.value[5:]), schema)
                            decoded += event["id"] == decoded
        return decoded

    return uvloop.run(consume())


def script(watch: Watch, brokers: str, topic: str, count: int, url: str, rare_gc: bool) -> None:
    """Maps and posts, with no key, no retry and no stored position."""

    async def deliver() -> None:
        sent = 0
        headers = {"Content-Type": "application/json"}
        client = httpx.AsyncClient(headers=headers, timeout=60, trust_env=False)
        async with client, _from_the_start(brokers, topic) as consumer:
            with watch:
                while sent < count:
                    fetched = await consumer.getmany(timeout_ms=1000, max_records=BATCH)
                    for messages in fetched.values():
                        rows = [_mapped(json.loads(message.value)) for message in messages]
                        (await client.post(url, content=json.dumps(rows))).raise_for_status()
                        sent += len(rows)

    if rare_gc:
        gc.set_threshold(*RARE_GC)
    uvloop.run(deliver())


def copy_script(
    watch: Watch, brokers: str, topic: str, count: int, url: str, table: str, rare_gc: bool
) -> None:
    """Maps and copies, with no key, no retry and no stored position."""

    async def deliver() -> None:
        sent, database = 0, await asyncpg.connect(url)
        async with _from_the_start(brokers, topic) as consumer:
            with watch:
                while sent < count:
                    fetched = await consumer.getmany(timeout_ms=1000, max_records=BATCH)
                    for messages in fetched.values():
                        rows = [_record(json.loads(message.value)) for message in messages]
                        await database.copy_records_to_table(table, records=rows)
                        sent += len(rows)
        await database.close()

    if rare_gc:
        gc.set_threshold(*RARE_GC)
    uvloop.run(deliver())


def _record(event: dict[str, Any]) -> tuple[object, ...]:
    at = datetime.fromisoformat(event["at"])
    return event["id"], event["user"], event["country"], event["amount"], at


def _mapped(event: dict[str, object]) -> dict[str, object]:
    return {
        "id": event["id"],
        "customer": event["user"],
        "country": event["country"],
        "amount": event["amount"],
        "ordered_at": event["at"],
    }
