"""The stand-in's state, and the rules of Tidepool's protocol, without HTTP."""

import contextlib
import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from headrace_cli.demo.tidepool_stand_in.batches import Refusal, bad_body, check_rows, split_rows
from headrace_cli.demo.tidepool_stand_in.faults import Fault, KeyInFlight
from headrace_cli.demo.tidepool_stand_in.tables import Row, Table

MAX_BODY_BYTES = 256 * 2**20
KEY_LIFETIME = timedelta(hours=24)
MAX_KEYS_PER_CREDENTIAL = 100_000

Receipt = dict[str, int]
_Receipts = OrderedDict[tuple[object, str], tuple[datetime, Receipt]]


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


class IdempotencyKeys:
    """The receipts of successful writes, by idempotency key."""

    def __init__(self) -> None:
        self._by_credential: defaultdict[str, _Receipts] = defaultdict(OrderedDict)

    def get(self, credential: str, table: object, key: str, now: datetime) -> Receipt | None:
        entry = self._by_credential[credential].get((table, key))
        return entry[1] if entry and now - entry[0] < KEY_LIFETIME else None

    def put(
        self, credential: str, table: object, key: str, now: datetime, receipt: Receipt
    ) -> None:
        receipts = self._by_credential[credential]
        receipts[table, key] = now, receipt
        receipts.move_to_end((table, key))
        if len(receipts) > MAX_KEYS_PER_CREDENTIAL:
            receipts.popitem(last=False)


class NewValueLimit:
    """Limits the rate of strings that a table has never held, with a burst of one second."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._full_at = 0.0
        self._known: set[tuple[Table, str, str]] = set()

    def admit(self, table: Table, rows: list[Row], now: datetime) -> None:
        """All columns count, but a refusal names only the one with the most."""
        cells = (cell for row in rows for cell in row.items())
        new = {(table, name, value) for name, value in cells if isinstance(value, str)}
        new -= self._known
        seconds_owed = max(self._full_at - now.timestamp(), 0) + len(new) / self._per_second
        if seconds_owed > 1:
            ((column, count),) = Counter(name for _, name, _ in new).most_common(1)
            limit = f"credential `ingest` may add {self._per_second}/s"
            raise Refusal(429, f"`{column}` would get {count} new values; {limit}")
        self._full_at = now.timestamp() + seconds_owed
        self._known |= new


class Store:
    """Hold `lock` while using it, because the server's thread and the caller's share it."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.lock = threading.RLock()
        self.tables: dict[str, Table] = {}
        self.tokens: dict[str, str | None] = {}
        self.keys = IdempotencyKeys()
        self.max_rows: int | None = None
        self.max_bytes = MAX_BODY_BYTES
        self.new_values: NewValueLimit | None = None
        self._clock = clock
        self._in_flight: set[tuple[str, Table, str | None]] = set()
        self._epoch = 0

    def admit(self, request: Received) -> Table:
        """Checks the request's token, and returns its table."""
        self._require_token(request)
        if request.table not in self.tables:
            raise Refusal(404, f"there is no table {request.table}")
        return self.tables[request.table]

    def describe(self, request: Received) -> object:
        """Describes the request's table, or all tables if it names none."""
        if request.table:
            return self.admit(request).describe()
        self._require_token(request)
        return [self.tables[name].describe() for name in sorted(self.tables)]

    def check(self, table: Table, request: Received) -> list[Row]:
        """As in Tidepool, rows are checked before the key, so a resent batch can be refused."""
        if request.method == "PUT" and not table.primary_key:
            raise bad_body(f"{table.name} is an append table, and cannot be replaced")
        if request.method == "DELETE":
            if not table.primary_key:
                raise bad_body(f"{table.name} is an append table, and has no key to delete by")
            table = table.of_keys()
        server_values = {"credential": self._credential(request), "received": self._clock()}
        return check_rows(table, self._split_within_limits(request), server_values)

    @contextlib.contextmanager
    def key_in_flight(self, table: Table, request: Received) -> Iterator[None]:
        key_id = (self._key_owner(request), table, request.key)
        if request.key is not None and key_id in self._in_flight:
            raise Refusal(KeyInFlight.status, KeyInFlight.error)
        self._in_flight.add(key_id)
        try:
            yield
        finally:
            self._in_flight.discard(key_id)

    def lose_key(self, request: Received) -> None:
        self._in_flight.add((self._key_owner(request), self.tables[request.table], request.key))

    def commit(self, table: Table, request: Received, rows: list[Row]) -> Receipt:
        now, owner, key = self._clock(), self._key_owner(request), request.key
        if key is not None and (receipt := self.keys.get(owner, table, key, now)):
            return receipt
        if self.tables.get(table.name) is not table:
            raise Refusal(409, f"the table {table.name} was removed meanwhile")
        if self.new_values and request.method != "DELETE":
            self.new_values.admit(table, rows, now)
        self._epoch += 1
        if request.method == "DELETE":
            receipt = table.delete(rows)
        else:
            receipt = table.write(rows, replace_all=request.method == "PUT")
        receipt["epoch"] = self._epoch
        if key is not None:
            self.keys.put(owner, table, key, now, receipt)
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
        """Keys are stored by token, so resending with a new token can duplicate rows."""
        return "" if self._credential(request) == "anonymous" else str(request.token)
