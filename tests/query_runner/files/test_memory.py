"""A file of a quarter of the size limit is read within a quarter of the default memory."""

import sys
from functools import partial

import pytest

from headrace_query_runner.files.opening import parse
from headrace_shared.models.connections.files import CsvConnection
from headrace_shared.sandbox import Sandbox

ROWS = 480_000
# DuckDB's allocator keeps the address space that this takes.
LARGE_QUERY = "select count(distinct n) from range(5000000) as numbers(n)"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
async def test_a_large_csv_file_is_read_after_a_large_query(saved):
    lines = (f'{n},"Zoë, 😀 {n:064x} ",2026-01-{n % 28 + 1:02},{n}.25\n' for n in range(ROWS))
    path = saved(f"id,note,day,amount\n\n{''.join(lines)}")
    reader = partial(parse, "delimited", path, CsvConnection(type="csv", path=path.name))

    async with Sandbox(workers=1, memory_mb=256) as sandbox:
        await sandbox.query(LARGE_QUERY)
        table = (await sandbox.read(reader)).table

    assert table.num_rows == ROWS
    assert table["id"].to_pylist() == list(range(ROWS))
    assert list(map(str, table.slice(ROWS - 1).to_pylist()[0].values())) == [
        "479999",
        f"Zoë, 😀 {ROWS - 1:064x} ",
        "2026-01-24",
        "479999.25",
    ]
