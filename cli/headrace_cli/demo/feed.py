"""The demo's live feed: a web shop's clicks and orders."""

import itertools
import json
import math
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from headrace_cli.demo.databases import SKUS, STORES
from headrace_cli.demo.embedded_broker import EmbeddedBroker

TICK_SECONDS = 0.2
CLICKS_PER_TICK = 40
ORDERS_PER_TICK = 3
COUNTRIES = ("NO", "NO", "NO", "NO", "SE", "SE", "SE", "DK", "DK", "FI", "IS")


@contextmanager
def feeding(broker: EmbeddedBroker) -> Iterator[None]:
    for topic in ("clicks", "orders"):
        broker.create_topic(topic)
    stopping = threading.Event()
    thread = threading.Thread(target=_feed, args=(broker, stopping))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _feed(broker: EmbeddedBroker, stopping: threading.Event) -> None:
    rng, order_ids = random.Random(0), itertools.count(1)
    while not stopping.wait(TICK_SECONDS):
        traffic = 1 + math.sin(time.time() / 40) / 2
        clicks = [_click(rng) for _ in range(round(CLICKS_PER_TICK * traffic))]
        orders = [_order(rng, next(order_ids)) for _ in range(ORDERS_PER_TICK)]
        broker.produce("clicks", [_message(click["visitor"], click) for click in clicks])
        broker.produce("orders", [_message(order["id"], order) for order in orders])


def _click(rng: random.Random) -> dict[str, Any]:
    visitor = rng.randrange(5000)
    return {
        "visitor": f"v{visitor}",
        "country": COUNTRIES[visitor % len(COUNTRIES)],
        "page": f"/products/{rng.choice(SKUS).lower()}",
        "load_ms": round(rng.lognormvariate(5, 0.5)),
    }


def _order(rng: random.Random, order_id: int) -> dict[str, Any]:
    return {
        "id": order_id,
        "pickup": {"store": rng.choice(STORES)},
        "amount": rng.randrange(4900, 99_900) / 100,
        "placed_at": datetime.now(UTC).isoformat(),
    }


def _message(key: object, value: dict[str, Any]) -> tuple[bytes, bytes]:
    return str(key).encode(), json.dumps(value).encode()
