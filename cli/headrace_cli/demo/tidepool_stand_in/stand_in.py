"""The interface through which the demo and the tests control the stand-in."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Literal, Self

from headrace_cli.demo.tidepool_stand_in.faults import Fault
from headrace_cli.demo.tidepool_stand_in.server import Listener, Routes
from headrace_cli.demo.tidepool_stand_in.store import (
    MAX_BODY_BYTES,
    IdempotencyKeys,
    NewValueLimit,
    Received,
    Store,
)
from headrace_cli.demo.tidepool_stand_in.tables import Columns, Row, Table

RequestKind = Literal["writes", "descriptions"]


class TidepoolStandIn:
    """A context manager that serves on loopback, from a thread of its own.

    `requests` holds every request, bodies included, unless `record_requests` is false.
    """

    def __init__(
        self,
        port: int = 0,
        *,
        record_requests: bool = True,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.port = port
        self.requests: list[Received] = []
        self._store = Store(clock)
        self._listener: Listener | None = None
        record = self.requests.append if record_requests else lambda _: None
        self._routes = Routes(self._store, record, self._disconnect)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *details: object) -> None:
        self.stop()

    def start(self) -> None:
        """Listen, on the same port and with the same tables and keys as before a `stop`."""
        if self._listener is None:
            self._routes.is_stopping = False
            self._listener = Listener(self._routes.app, self.port)
            self.port = self._listener.port

    def stop(self) -> None:
        """Stop listening. Requests in progress get no reply."""
        if self._listener is not None:
            self._routes.is_stopping = True
            self._listener.close()
            self._listener = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def connection(self, **changes: object) -> dict[str, object]:
        """The body of a Headrace connection, with the ingest and read tokens that are set."""
        tokens = self._store.tokens
        secrets = {"token": tokens.get("ingest"), "read_token": tokens.get("read")}
        body = {"type": "tidepool", "url": self.url, "allow_http": True, **secrets, **changes}
        return {name: value for name, value in body.items() if value is not None}

    def create_table(
        self,
        name: str,
        columns: Columns,
        *,
        primary_key: Sequence[str] = (),
        retain_rows: int | None = None,
    ) -> None:
        """`columns` is like `{"id": Column("int64", nullable=False), "note": "string"}`.

        A primary key makes it an upsert table. An append table keeps its newest `retain_rows`.
        """
        with self._store.lock:
            if name in self._store.tables:
                raise ValueError(f"the table {name} exists already")
            self._store.tables[name] = Table(name, columns, primary_key, retain_rows)

    def alter_table(
        self, name: str, columns: Columns | None = None, *, drop: Sequence[str] = ()
    ) -> None:
        """Add or redefine `columns`, and remove those in `drop`. The rows stay."""
        with self._store.lock:
            table = self._store.tables[name]
            kept = {each: column for each, column in table.columns.items() if each not in drop}
            table.set_columns({**kept, **(columns or {})})

    def drop_table(self, name: str) -> None:
        with self._store.lock:
            del self._store.tables[name]

    def rows(self, table: str) -> list[Row]:
        """In order of arrival, as Python values: Decimal, date, datetime and so on."""
        with self._store.lock:
            return [row.copy() for row in self._store.tables[table].rows()]

    def row_count(self, table: str) -> int:
        with self._store.lock:
            return len(self._store.tables[table])

    @property
    def writes(self) -> list[Received]:
        return [request for request in self.requests if request.method != "GET"]

    def set_tokens(
        self, *, ingest: str | None = None, read: str | None = None, admin: str | None = None
    ) -> None:
        """Replace all tokens. A level with no token is open, and `admin` works for both levels."""
        self._store.tokens = {"ingest": ingest, "read": read, "admin": admin}

    def set_limits(self, *, max_rows: int | None = None, max_bytes: int = MAX_BODY_BYTES) -> None:
        """A larger batch gets a 413."""
        self._store.max_rows, self._store.max_bytes = max_rows, max_bytes

    def limit_new_values(self, per_second: int) -> None:
        """A batch whose new strings would exceed this rate gets a 429."""
        self._store.new_values = NewValueLimit(per_second)

    def forget_keys(self) -> None:
        self._store.keys = IdempotencyKeys()

    def misbehave(self, *faults: Fault, times: int = 1, on: RequestKind = "writes") -> None:
        """Give the next requests one fault each, in order. Repeat the sequence `times` times."""
        self._routes.plans[on].queued.extend(faults * times)

    def misbehave_at_random(
        self, *faults: Fault, probability: float, seed: int, on: RequestKind = "writes"
    ) -> None:
        self._routes.plans[on].set_random(faults, probability, seed)

    def behave(self) -> None:
        """Cancel all faults, and let stalled requests finish."""
        self._routes.behave()

    def _disconnect(self, client: object) -> None:
        if self._listener is not None:
            self._listener.disconnect(client)
