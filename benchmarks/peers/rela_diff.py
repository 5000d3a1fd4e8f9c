"""reladiff, which bisects ranges of the key, with a thread for each core."""

import os

from reladiff import connect_to_table, diff_tables

from benchmarks.watch import Watch

THREADS = os.cpu_count()
VALUES = ("store", "sku", "price", "sold_at")


def ids(watch: Watch, urls: list[str]) -> list[int]:
    with watch:
        tables = [connect_to_table(url, "sales", "id", thread_count=THREADS) for url in urls]
        differing = list(diff_tables(*tables, extra_columns=VALUES, max_threadpool_size=THREADS))
    return sorted({int(row[0]) for _, row in differing})
