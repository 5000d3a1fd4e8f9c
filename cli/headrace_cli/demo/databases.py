"""The demo's data: a database for each store, a ledger with a few wrong figures, a price list."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

STORES = (
    *("alta", "arendal", "bergen", "bodo", "drammen", "halden", "hamar", "harstad", "horten"),
    *("larvik", "molde", "moss", "narvik", "oslo", "sandnes", "skien", "stavanger", "tromso"),
    *("trondheim", "voss"),
)
NORTHERN_STORES = ("alta", "bodo", "harstad", "narvik", "tromso")
MISSING_STORES = ("narvik", "voss")
DRIFTED_STORE = "skien"
MISBOOKED = (("bergen", "COFFEE"), ("moss", "BREAD"))
PRICES = {
    "COFFEE": "42.50",
    "BREAD": "34.90",
    "MILK": "21.40",
    "APPLES": "29.90",
    "CHEESE": "89.00",
    "SALMON": "119.00",
    "WAFFLES": "25.00",
    "TEA": "31.50",
}
MISPRICED = {"TEA": "35.10"}
SKUS = tuple(PRICES)
SALES_PER_DAY = 120


def locations() -> dict[str, Any]:
    return {
        store: {"properties": {"store": store, "database": _path(store), "region": _region(store)}}
        for store in STORES
    }


def write_databases(files_dir: Path, today: date) -> None:
    days = [(today - timedelta(days=ago)).isoformat() for ago in range(7)]
    booked: Counter[tuple[str, str, str]] = Counter()
    for store in STORES:
        rng = random.Random(store)
        sales = [_sale(day, rng) for day in days for _ in range(SALES_PER_DAY)]
        for day, sku, qty, status in sales:
            booked[day, store, sku.strip().upper()] += qty if status == "paid" else 0
        if store not in MISSING_STORES:
            columns = "day date, sku text, qty integer, status text"
            _write(files_dir / _path(store), "sales", columns, sales)
    with closing(sqlite3.connect(files_dir / _path(DRIFTED_STORE))) as database:
        database.execute("alter table sales add column discount real")
    booked.update((day, store, sku) for day in days for store, sku in MISBOOKED)
    postings = [(*key, qty) for key, qty in booked.items() if qty]
    _write(
        files_dir / "ledger.db", "postings", "day date, store text, sku text, qty integer", postings
    )
    stores = [(store, _path(store), _region(store)) for store in STORES]
    _write(files_dir / "ledger.db", "stores", "name text, path text, region text", stores)
    products = list((PRICES | MISPRICED).items())
    _write(files_dir / "ledger.db", "products", "sku text, price decimal(9, 2)", products)
    prices = "".join(f"{sku},{price}\n" for sku, price in PRICES.items())
    (files_dir / "prices.csv").write_text(f"sku,price\n{prices}")


def _path(store: str) -> str:
    return f"stores/{store}.db"


def _region(store: str) -> str:
    return "north" if store in NORTHERN_STORES else "south"


def _sale(day: str, rng: random.Random) -> tuple[str, str, int, str]:
    (sku,) = rng.choices(SKUS, weights=range(len(SKUS), 0, -1))
    as_typed = f" {sku.lower()}" if rng.random() < 0.1 else sku
    return day, as_typed, rng.randint(1, 4), "void" if rng.random() < 0.02 else "paid"


def _write(path: Path, table: str, columns: str, rows: list[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"create table {table} ({columns})")
        database.executemany(f"insert into {table} values ({','.join('?' * len(rows[0]))})", rows)
