"""The requests that a pipeline makes to Tidepool."""

import asyncio
import functools
import hashlib
from collections.abc import Awaitable, Collection, Sequence
from datetime import UTC, datetime

import httpx
import msgspec

from headrace_ingest_writer.errors import NeedsAction, TransientError
from headrace_ingest_writer.mapping.rows import MappedRows
from headrace_ingest_writer.mapping.table import Table, TableColumn
from headrace_ingest_writer.messages import Message
from headrace_ingest_writer.sinks.base import Outcome, Retry, Sink
from headrace_ingest_writer.sinks.batch import Batch, Layout, OpenAttempt, Rows
from headrace_ingest_writer.sinks.tidepool import encoding, idempotency_window, responses
from headrace_ingest_writer.sinks.tidepool.columns import table_of
from headrace_shared.clients import tidepool
from headrace_shared.clients.tidepool import advice_for_refused_read, authorization, tables_client
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.pipelines import Output

LONGEST_CONNECT_SECONDS = 10
HASH_ROUNDS = 10_000
TIMEOUTS_IN_FLIGHT = 10
"""A write that Tidepool is still processing after this many timeouts becomes `in_doubt`."""


class _NoReply(TransientError):
    def __init__(self, detail: str, *, was_sent: bool) -> None:
        super().__init__("tidepool_unreachable", detail)
        self.was_sent = was_sent


class TidepoolSink(Sink):
    description_seconds = 60

    def __init__(self, output: Output, connection: TidepoolConnection) -> None:
        self._connection = connection
        self._table = output.table
        self._timeout_seconds = timeout_seconds = output.timeout_seconds
        # Connecting times out first, so that a request that was never sent can be identified.
        self._client = tables_client(connection, min(timeout_seconds / 2, LONGEST_CONNECT_SECONDS))
        self._in_flight_seconds = TIMEOUTS_IN_FLIGHT * timeout_seconds
        self._open_writes: set[asyncio.Task[httpx.Response]] = set()
        self.url = connection.url.rstrip("/")

    async def close(self) -> None:
        for write in self._open_writes:
            write.cancel()
        await asyncio.gather(*self._open_writes, return_exceptions=True)
        await self._client.aclose()

    @functools.cached_property
    def credential(self) -> str:
        """A hash of the URL and the token, which together scope Tidepool's idempotency keys."""
        token = self._connection.secrets().get("token", "")
        return hashlib.pbkdf2_hmac("sha256", token.encode(), self.url.encode(), HASH_ROUNDS).hex()

    def why_key_may_be_forgotten(self, attempt: OpenAttempt, now: datetime) -> str | None:
        return idempotency_window.why_key_may_be_forgotten(
            attempt, self.credential, now, self._timeout_seconds
        )

    async def keep_keys(self, table: Table, pipeline_name: str, pending: Collection[str]) -> None:
        """Tidepool keeps and forgets them by itself."""

    def layout(self, table: Table, columns: Sequence[TableColumn]) -> Layout:
        return None  # each line names its columns

    def encode(self, rows: MappedRows, messages: Sequence[Message]) -> list[Rows]:
        return encoding.encode(rows, messages)

    async def describe(self) -> Table:
        table, headers = self._table, authorization(self._connection, to_read=True)
        reply = await self._reply_to(self._client.get(table, headers=headers))
        if reply.status_code == 200:
            try:
                return table_of(msgspec.json.decode(reply.content, type=tidepool.Table))
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
        body = self._body_of(reply)
        detail = f"{self._heading(table, reply)}: {body.summary()}."
        if reply.status_code == 404 and body.error:
            advice = "Create it in Tidepool, or correct `output.table`: Headrace never creates one."
            raise NeedsAction("table_not_found", f"{detail} {advice}")
        advice = advice_for_refused_read(self._connection)
        raise responses.error_for(reply.status_code, detail, _wait_seconds(reply), advice)

    async def write(self, batch: Batch) -> Outcome:
        table, headers = batch.table_name, authorization(self._connection, to_read=False)
        headers |= {"Content-Type": "application/x-ndjson", "Idempotency-Key": batch.key}
        deletes = batch.rows.layout == encoding.DELETES
        method = "PUT" if batch.replaces_table else "DELETE" if deletes else "POST"
        request = self._client.build_request(
            method, f"{table}/rows", headers=headers, content=batch.rows.body
        )
        try:
            reply = await self._reply_to(self._send_shielded(request))
        except _NoReply as error:
            return Retry(error, may_be_written=error.was_sent)
        body, heading = self._body_of(reply), self._heading(table, reply)
        return responses.write_outcome(
            reply.status_code, body, heading, _wait_seconds(reply), self._in_flight_seconds
        )

    def _send_shielded(self, request: httpx.Request) -> Awaitable[httpx.Response]:
        """Keeps the request open after the caller times out.

        If its client disconnects, Tidepool still writes the batch, but the key stays in flight.
        """

        async def send() -> httpx.Response:
            async with asyncio.timeout(self._in_flight_seconds):
                return await self._client.send(request)

        write = asyncio.create_task(send())
        self._open_writes.add(write)
        write.add_done_callback(self._forget)
        return asyncio.shield(write)

    def _forget(self, write: asyncio.Task[httpx.Response]) -> None:
        self._open_writes.discard(write)
        if not write.cancelled():
            write.exception()  # stops asyncio from logging it. The retry finds out the outcome

    async def _reply_to(self, request: Awaitable[httpx.Response]) -> httpx.Response:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                return await request
        except TimeoutError:
            state, was_sent = f"did not answer within {self._timeout_seconds:g} seconds", True
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            state, was_sent = f"cannot be reached ({str(error) or 'timed out'})", False
        except (httpx.HTTPError, OSError) as error:
            state, was_sent = (
                f"closed the connection before it answered ({type(error).__name__})",
                True,
            )
        raise _NoReply(f"Tidepool at {self.url} {state}.", was_sent=was_sent)

    def _heading(self, table: str, reply: httpx.Response) -> str:
        return f"Tidepool at {self.url} answered {reply.status_code} for the table '{table}'"

    def _body_of(self, reply: httpx.Response) -> responses.ReplyBody:
        body = responses.ReplyBody.parse(reply.content)
        redact = self._connection.redact
        body.error = body.error and redact(body.error)
        body.errors = [
            msgspec.structs.replace(problem, message=redact(problem.message))
            for problem in body.errors
        ]
        return body


def _wait_seconds(reply: httpx.Response) -> float:
    return responses.retry_after_seconds(reply.headers.get("retry-after", ""), datetime.now(UTC))
