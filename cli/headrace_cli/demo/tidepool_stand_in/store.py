"""The stand-in's state, and the rules of the protocol, apart from HTTP."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from headrace_cli.demo.tidepool_stand_in.batches import Refusal, bad_body, check_rows, split_rows
from headrace_cli.demo.tidepool_stand_in.faults import Fault, KeyInFlight
from headrace_cli.demo.tidepool_stand_in.keys import Keys, Receipt
from headrace_cli.demo.tidepool_stand_in.new_values import NewValues
from headrace_cli.demo.tidepool_stand_in.tables import Row, Table

MAX_BODY_BYTES = 256 * 2**20


@dataclass
class Received:
    """A request. Its `status` is None until it is answered, and stays so if the reply is lost."""

    method: str
    table: str
    token: str | None
    key: str | None
    content_type: str
    body: bytes = field(repr=False)
    fault: Fault | None = None
    status: int | None = None


class Store:
    """Hold `lock` to use it: the server's thread and its owner's share it."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.lock = threading.RLock()
        self.tables: dict[str, Table] = {}
        self.tokens: dict[str, str | None] = {}
        self.keys = Keys()
        self.max_rows: int | None = None
        self.max_bytes = MAX_BODY_BYTES
        self.new_values: NewValues | None = None
        self._clock = clock
        self._in_flight: set[tuple[str, Table, str | None]] = set()
        self._epoch = 0

    def admit(self, request: Received) -> Table:
        """The request's table, if its token is good for the level that it needs."""
        self._require_token(request)
        if request.table not in self.tables:
            raise Refusal(404, f"there is no table {request.table}")
        return self.tables[request.table]

    def describe(self, request: Received) -> object:
        """The request's table or, where it names none, all of them."""
        if request.table:
            return self.admit(request).describe()
        self._require_token(request)
        return [self.tables[name].describe() for name in sorted(self.tables)]

    def check(self, table: Table, request: Received) -> list[Row]:
        """As in Tidepool, this comes before the key: a resend of a stored batch can be refused."""
        if request.method == "PUT" and not table.primary_key:
            raise bad_body(f"{table.name} is an append table, and cannot be replaced")
        fillings = {"credential": self._credential(request), "received": self._clock()}
        return check_rows(table, self._split_within_limits(request), fillings)

    @contextlib.contextmanager
    def key_in_flight(self, table: Table, request: Received) -> Iterator[None]:
        claim = (self._key_owner(request), table, request.key)
        if request.key is not None and claim in self._in_flight:
            raise Refusal(KeyInFlight.status, KeyInFlight.error)
        self._in_flight.add(claim)
        try:
            yield
        finally:
            self._in_flight.discard(claim)

    def lose_key(self, request: Received) -> None:
        self._in_flight.add((self._key_owner(request), self.tables[request.table], request.key))

    def commit(self, table: Table, request: Received, rows: list[Row]) -> Receipt:
        now, owner, key = self._clock(), self._key_owner(request), request.key
        if key is not None and (receipt := self.keys.recall(owner, table, key, now)):
            return receipt
        if self.tables.get(table.name) is not table:
            raise Refusal(409, f"the table {table.name} was removed meanwhile")
        if self.new_values:
            self.new_values.admit(table, rows, now)
        self._epoch += 1
        receipt = table.write(rows, replace_all=request.method == "PUT") | {"epoch": self._epoch}
        if key is not None:
            self.keys.remember(owner, table, key, now, receipt)
        return receipt

    def _require_token(self, request: Received) -> None:
        level = "read" if request.method == "GET" else "ingest"
        if self.tokens.get(level) and self._credential(request) not in (level, "admin"):
            raise Refusal(401, f"this needs a valid token of the {level} level")

    def _split_within_limits(self, request: Received) -> list[bytes]:
        if len(request.body) > self.max_bytes:
            raise Refusal(413, f"a batch may have at most {self.max_bytes} bytes")
        texts = split_rows(request.body, request.content_type)
        if self.max_rows is not None and len(texts) > self.max_rows:
            raise Refusal(413, f"a batch may have at most {self.max_rows} rows")
        return texts

    def _credential(self, request: Received) -> str:
        levels = ("admin", "read" if request.method == "GET" else "ingest")
        held = (each for each in levels if request.token and self.tokens.get(each) == request.token)
        return next(held, "anonymous")

    def _key_owner(self, request: Received) -> str:
        """A new token counts as a new credential, which is the case that can duplicate rows."""
        return "" if self._credential(request) == "anonymous" else str(request.token)
