"""The pool of worker processes, and how a query runs on one."""

import asyncio
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import pyarrow as pa

from headrace_shared.core.fair_semaphore import FairSemaphore
from headrace_shared.core.notices import Notice
from headrace_shared.sandbox.errors import ERRORS_BY_CODE, OutOfMemory, QueryTimeout, WorkerLost
from headrace_shared.sandbox.process import WorkerProcess
from headrace_shared.sandbox.protocol import Extent, Query, Reader, Reply, Request, Setup
from headrace_shared.sandbox.store import Block, Segment, SharedStore

Rows: TypeAlias = pa.Table | pa.RecordBatch | Sequence[Segment]

_COPIED_IN_PLACE_ROWS = 1000  # copying fewer is faster than handing them to a thread
_MAX_KEPT_BYTES_FOR_A_READER = 128 * 1024 * 1024


@dataclass(frozen=True)
class QueryResult:
    table: pa.Table
    truncated: bool
    notices: list[Notice]


class Sandbox:
    """Runs up to `workers` queries at once, each within `memory_mb`. Others wait for a slot.

    One more may run for a user who has none running: see `on_behalf_of`. A worker starts when it
    is first needed, so a sandbox that nobody uses costs nothing.
    """

    def __init__(
        self, *, workers: int = 2, memory_mb: int = 1024, times_waiting: bool = True
    ) -> None:
        """Without `times_waiting`, a timeout starts with the slot, and so is the query's fault."""
        self._times_waiting = times_waiting
        self._memory_mb = memory_mb
        self._slots = FairSemaphore(workers)
        self._workers: set[WorkerProcess] = set()
        self._idle: list[WorkerProcess] = []
        self._reaping: set[asyncio.Task[int]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.kill()  # a busy one is then cleaned up by its query
        while self._idle:
            self._retire(self._idle.pop())
        await asyncio.gather(*self._reaping)

    async def query(
        self,
        sql: str,
        *,
        parameters: Sequence[Any] = (),
        tables: Mapping[str, Rows] | None = None,
        views: Mapping[str, str] | None = None,
        setup: Setup | None = None,
        timeout_seconds: float | None = 60,
        max_rows: int | None = None,
        max_bytes: int | None = None,
        time_zone: str = "UTC",
    ) -> QueryResult:
        """Run one SELECT, with `parameters` bound to `$1`, `$2` and so on.

        `views` and `setup` are trusted, and must hold no user's SQL. `setup` is a picklable
        callable that the worker calls with the DuckDB connection, to attach a file for instance.
        The result counts against the worker's memory.
        """
        async with self._slot(timeout_seconds) as deadline:
            blocks, extents = _locate(await _share(tables or {}))
            query = Query(
                sql=sql,
                parameters=list(parameters),
                tables=extents,
                views=dict(views or {}),
                setup=setup,
                max_rows=max_rows,
                max_bytes=max_bytes,
                time_zone=time_zone,
            )
            return _result(*await self._ask(query, blocks, deadline))

    async def read(self, reader: Reader, *, timeout_seconds: float | None = 60) -> QueryResult:
        """Call trusted, picklable code on untrusted input, such as a workbook, within the limits.

        It raises `UnreadableFile` to say what is wrong. Its table keeps its types.
        """
        async with self._slot(timeout_seconds) as deadline:
            return _result(*await self._ask(reader, [], deadline))

    @asynccontextmanager
    async def _slot(self, timeout_seconds: float | None) -> AsyncIterator[asyncio.Timeout]:
        longest_wait = timeout_seconds if self._times_waiting else None
        try:
            async with asyncio.timeout(longest_wait) as deadline, self._slots.take():
                if timeout_seconds is not None and not self._times_waiting:
                    deadline.reschedule(asyncio.get_running_loop().time() + timeout_seconds)
                yield deadline
        except TimeoutError:
            raise QueryTimeout(
                f"The query did not finish in {timeout_seconds:g} seconds and was stopped. "
                "Make it do less, or raise timeout_seconds."
            ) from None

    async def _ask(
        self, request: Request, blocks: list[Block], deadline: asyncio.Timeout
    ) -> tuple[Reply, pa.Buffer]:
        worker = self._take()
        # DuckDB's allocator keeps its address space, which a reader cannot use.
        if not isinstance(request, Query) and worker.kept_bytes > _MAX_KEPT_BYTES_FOR_A_READER:
            self._retire(worker)
            worker = self._start()
        try:
            await _wait_with_deadline_paused(worker, deadline)
            reply, rows = await worker.ask(request, blocks)
        except ConnectionError:
            status = await asyncio.shield(self._retire(worker))
            # Where native code cannot allocate, it aborts.
            if status == -signal.SIGABRT:
                raise OutOfMemory.at(self._memory_mb) from None
            raise WorkerLost(
                f"The process running the query ended unexpectedly (status {status}). It may have "
                "run out of memory: try again, or with fewer rows."
            ) from None
        except BaseException:
            self._replace(worker)
            raise
        if reply.error_code == OutOfMemory.code or self._closed:
            self._replace(worker)
        else:
            self._idle.append(worker)
        return reply, rows

    def _take(self) -> WorkerProcess:
        if self._closed:
            raise WorkerLost("The service is shutting down. Try again.")
        while self._idle:
            worker = self._idle.pop()
            if worker.alive:
                return worker
            self._retire(worker)
        return self._start()

    def _start(self) -> WorkerProcess:
        worker = WorkerProcess(self._memory_mb)
        self._workers.add(worker)
        return worker

    def _replace(self, worker: WorkerProcess) -> None:
        self._retire(worker)
        if not self._closed:
            self._idle.insert(0, self._start())  # used after those that have already started

    def _retire(self, worker: WorkerProcess) -> asyncio.Task[int]:
        worker.kill()
        self._workers.discard(worker)
        task = asyncio.create_task(worker.reap())
        self._reaping.add(task)
        task.add_done_callback(self._reaping.discard)
        return task


def _result(reply: Reply, rows: pa.Buffer) -> QueryResult:
    if reply.error_code:
        raise ERRORS_BY_CODE[reply.error_code](reply.error_detail)
    return QueryResult(pa.ipc.open_stream(rows).read_all(), reply.truncated, reply.notices)


async def _wait_with_deadline_paused(worker: WorkerProcess, deadline: asyncio.Timeout) -> None:
    """A short timeout must not keep killing workers before any has started."""
    loop, due = asyncio.get_running_loop(), deadline.when()
    paused_at = loop.time()
    deadline.reschedule(None)
    await worker.wait_until_ready()
    deadline.reschedule(None if due is None else due + loop.time() - paused_at)


async def _share(tables: Mapping[str, Rows]) -> dict[str, Sequence[Segment]]:
    store = SharedStore()
    shared: dict[str, Sequence[Segment]] = {}
    for name, rows in tables.items():
        if isinstance(rows, Sequence):
            if not rows:
                raise ValueError(f"{name} has no segments: pass schema.empty_table() instead")
            shared[name] = rows
        elif rows.num_rows <= _COPIED_IN_PLACE_ROWS:
            shared[name] = [store.append(rows)]
        else:
            shared[name] = [await asyncio.to_thread(store.append, rows)]
    return shared


def _locate(
    tables: Mapping[str, Sequence[Segment]],
) -> tuple[list[Block], dict[str, list[Extent]]]:
    numbers: dict[Block, int] = {}
    extents = {
        name: [
            (numbers.setdefault(segment.block, len(numbers)), segment.offset, segment.nbytes)
            for segment in segments
        ]
        for name, segments in tables.items()
    }
    return list(numbers), extents
