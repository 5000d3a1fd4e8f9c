"""What an engine must be able to write for a checksum.

A value's canonical text is the same on every engine, and no two values of a column share one. A
false difference only costs a fetch, and a false match is a wrong answer.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from headrace_shared.models.results import ColumnType
from headrace_shared.rows import DECIMAL_DIGITS
from headrace_shared.sql.binding.statements import Statement, Value
from headrace_shared.sql.scanner import quoted_name

HASH_DIGITS = 15  # in hex: 60 bits, which every engine can add without a sign
BUCKET = "headrace_bucket"

HashFunction = Literal["postgres", "sha256"]


class Hash(NamedTuple):
    function: HashFunction
    """PostgreSQL's own is three times as fast. MD5 is not an option, as MySQL 9.6 has none."""
    seed: int
    """Fresh for each run, so that a collision does not repeat and cannot be planted."""


@dataclass(frozen=True)
class HostColumn:
    sql: str
    kind: ColumnType
    native_type: str
    scale: int = 0

    @property
    def json_mark(self) -> str:
        """Goes before a document's text, as `{}` is an object in one type and a list in another."""
        is_json = self.native_type.lower() in ("json", "jsonb")
        return "'j'" if is_json else f"'{zlib.crc32(self.native_type.encode()):08x}'"


@dataclass(frozen=True)
class CommonType:
    """What a column is compared as."""

    kind: ColumnType
    scale: int = 0

    @property
    def overflows_at(self) -> int:
        return int(10 ** (DECIMAL_DIGITS - self.scale))


def over(query: Statement, select: str, rest: str = "") -> Statement:
    """Reads the query as the table `q`. The line breaks end any comment in it."""
    return Statement(f"select {select} from (\n{query.query}\n) q {rest}".rstrip(), query.values)


class Engine(ABC):
    """Every expression is null for a null value. The defaults suit PostgreSQL and DuckDB."""

    hash_probe: ClassVar[str | None] = None
    """A query. Hosts that all give the same answer may use the `postgres` hash."""
    has_snapshots: ClassVar[bool] = True
    max_keys_grouped: ClassVar[int | None] = None
    """Set for an engine that cannot spill a large `group by`."""
    cost: ClassVar[int]
    """Ranks the engines by how long a scan takes."""

    def quoted(self, name: str) -> str:
        return quoted_name(name)

    def native_types_sql(self, names: Sequence[str], rows: str) -> str | None:
        """A query for the columns' native types, if the driver does not report them."""
        return None

    def with_label(self, query: Statement, label: str, name: str) -> Statement:
        """The query with one more column, which holds the host's label."""
        labelled = over(query, f"${len(query.values) + 1}::text as {name}, q.*")
        return Statement(labelled.query, (*query.values, Value("text", label)))

    def in_buckets(
        self, query: Statement, bucket: str, outputs: str, buckets: Sequence[int]
    ) -> Statement:
        """The rows of these buckets, as `BUCKET` and then `outputs`.

        The test must follow the query's own joins and filters. Before them, it would compute keys
        for rows that they leave out, and a cast in the key may fail for those.
        """
        return over(query, f"{bucket} as {BUCKET}, {outputs}", f"where {is_among(bucket, buckets)}")

    @abstractmethod
    def text(self, column: HostColumn, common: CommonType) -> str | None:
        """Canonical text, or a value that `joined` prints as that.

        Only that of text or json may have a `|` or a `!`. None if the type has none. A 32-bit float
        is marked with `f`, as it is fetched as the shortest decimal that names it, which the
        engines cannot all print.
        """

    def as_text(self, value: str) -> str:
        """In the engine's own form."""
        return f"{value}::text"

    def size(self, text: str) -> str:
        """In bytes."""
        return f"octet_length({text})"

    def length(self, text: str, hashing: Hash) -> str:
        """In bytes, as it will be hashed."""
        return self.size(text)

    def is_null(self, value: str) -> str:
        return f"{value} is null"

    def joined(self, fields: Sequence[str]) -> str:
        """With `|` between them. A field may be several arguments, and null ones are skipped."""
        return f"concat_ws('|', {', '.join(fields)})"

    @abstractmethod
    def hash(self, text: str, hashing: Hash) -> str:
        """An integer, of which the low 60 bits count."""

    @abstractmethod
    def bytewise(self, text: str) -> str:
        """Groups the text by its bytes, whatever its collation."""

    def integer(self, column: HostColumn) -> str:
        return f"{column.sql}::int" if column.kind == "boolean" else column.sql

    def to_float32(self, number: str) -> str:
        return f"({number})::float4::float8"

    def to_integer(self, number: str) -> str:
        return f"({number})::int8"

    def oddity(self, column: HostColumn, common: CommonType) -> str | None:
        """Above 0 for a value that changes the type or the notices of a column that holds it."""
        value = column.sql
        match column.kind:
            case "integer" if common.kind == "float":
                return ranked(f"{value} not between {-(2**53)} and {2**53}")
            case "decimal" if column.scale < common.scale:
                return ranked(f"abs({value}) >= {common.overflows_at}")
            case "date" | "timestamp" | "timestamptz":
                first, last = _CALENDAR[column.kind]
                return ranked(f"{value} not between '{first}' and '{last}' and isfinite({value})")
            case "time":
                return ranked(f"{value} >= '24:00:00'")
        return None


def is_among(bucket: str, buckets: Sequence[int]) -> str:
    """`buckets` is sorted."""
    if buckets[-1] - buckets[0] + 1 == len(buckets):
        return f"{bucket} between {buckets[0]} and {buckets[-1]}"
    return f"{bucket} in ({', '.join(map(str, buckets))})"


_CALENDAR = {
    "date": ("0001-01-01", "9999-12-31"),
    "timestamp": ("0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"),
    "timestamptz": ("0001-01-01 00:00:00+00", "9999-12-31 23:59:59.999999+00"),
}


def ranked(*conditions: str) -> str:
    """The number of the last condition that holds, counting from 1, or else 0."""
    cases = [f"when {each} then {rank}" for rank, each in enumerate(conditions, start=1)]
    return f"case {' '.join(reversed(cases))} else 0 end"
