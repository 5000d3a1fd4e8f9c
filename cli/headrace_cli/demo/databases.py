"""The demo's SQLite databases: one for each store, and a ledger with a few wrong totals."""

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
MISSING_STORES = ("narvik", "voss")
MISBOOKED = (("bergen", "COFFEE"), ("moss", "BREAD"))
SKUS = ("COFFEE", "BREAD", "MILK", "APPLES", "CHEESE", "SALMON", "WAFFLES", "TEA")
SALES_PER_DAY = 120


def locations() -> dict[str, Any]:
    return {
        name: {"properties": {"store": name, "database": f"stores/{name}.db"}} for name in STORES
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
            _write(files_dir / "stores" / f"{store}.db", "sales", columns, sales)
    booked.update((day, store, sku) for day in days for store, sku in MISBOOKED)
    postings = [(*key, qty) for key, qty in booked.items() if qty]
    _write(
        files_dir / "ledger.db", "postings", "day date, store text, sku text, qty integer", postings
    )


def _sale(day: str, rng: random.Random) -> tuple[str, str, int, str]:
    (sku,) = rng.choices(SKUS, weights=range(len(SKUS), 0, -1))
    as_typed = f" {sku.lower()}" if rng.random() < 0.1 else sku
    return day, as_typed, rng.randint(1, 4), "void" if rng.random() < 0.02 else "paid"


def _write(path: Path, table: str, columns: str, rows: list[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"create table {table} ({columns})")
        database.executemany(f"insert into {table} values (?, ?, ?, ?)", rows)
