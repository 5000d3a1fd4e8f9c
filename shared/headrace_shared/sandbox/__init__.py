"""The only place where users' SQL reaches DuckDB: worker processes that can be killed.

    async with Sandbox(workers=2, memory_mb=1024) as sandbox:      # one for the service
        result = await sandbox.query(
            "select sku, sum(qty) as qty from data where day = $1 group by sku",
            parameters=[date(2026, 1, 1)],
            tables={"data": table},                                # copied once, to shared memory
            timeout_seconds=60,
            max_rows=1_000_000,
        )
        result.table, result.truncated, result.notices             # the table is canonical

Rows that many queries read go into a store, and are then never copied again:

    store = SharedStore()
    segments = [store.append(batch) for batch in batches]          # drop a segment to free it
    await sandbox.query(
        "select count(*) from events",
        tables={"kept": segments or schema.empty_table()},
        views={"events": "select *, 4 as _weight from kept"},      # trusted SQL, made in order
    )

Ask inside `with on_behalf_of(caller.user)`, and the workers are shared fairly between users.

A failure is a `SandboxError`, with a `code` and a message fit for a user. Cancelling the awaiting
task, like a timeout, kills the worker. A worker has an operating-system memory limit, an empty
environment, no extensions, no network, no file that its `setup` did not open, and a locked
configuration. Each query gets a database of its own. The service itself never imports DuckDB.
"""

from headrace_shared.sandbox.errors import OutOfMemory as OutOfMemory
from headrace_shared.sandbox.errors import QueryFailed as QueryFailed
from headrace_shared.sandbox.errors import QueryRefused as QueryRefused
from headrace_shared.sandbox.errors import QueryTimeout as QueryTimeout
from headrace_shared.sandbox.errors import SandboxError as SandboxError
from headrace_shared.sandbox.errors import UnknownSchema as UnknownSchema
from headrace_shared.sandbox.errors import UnreadableFile as UnreadableFile
from headrace_shared.sandbox.errors import WorkerLost as WorkerLost
from headrace_shared.sandbox.pool import QueryResult as QueryResult
from headrace_shared.sandbox.pool import Rows as Rows
from headrace_shared.sandbox.pool import Sandbox as Sandbox
from headrace_shared.sandbox.store import Segment as Segment
from headrace_shared.sandbox.store import SharedStore as SharedStore
