"""Checksums on MySQL and MariaDB."""

from collections.abc import Sequence

from headrace_query_runner.checks.checksums.engines.base import (
    BUCKET,
    HASH_DIGITS,
    CommonType,
    Engine,
    Hash,
    HostColumn,
    is_among,
    over,
    ranked,
)
from headrace_shared.sql.binding.statements import Statement, Value


class Mysql(Engine):
    cost = 3

    def quoted(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def with_label(self, query: Statement, label: str, name: str) -> Statement:
        labelled = over(query, f"? as {name}, q.*")
        return Statement(labelled.query, (Value("text", label), *query.values))

    def in_buckets(
        self, query: Statement, bucket: str, outputs: str, buckets: Sequence[int]
    ) -> Statement:
        """A `where` would be merged with the query's own."""
        having = f"having {is_among(BUCKET, buckets)}"
        return over(query, f"{bucket} as {BUCKET}, {outputs}", having)

    def text(self, column: HostColumn, common: CommonType) -> str:
        value = column.sql
        match column.kind:
            case "decimal" if column.scale:
                return _without_zeros(f"cast({value} as decimal(65, {column.scale}))")
            case "integer" | "decimal":
                return self.integer(column)
            case "float":
                mark = "'f', " if column.native_type == "float" else ""
                return f"concat({mark}cast({value} as double))"
            case "date":
                return f"concat({value}, ' 00:00:00')" if common.kind == "timestamp" else value
            case "time" | "timestamp":
                return _time_text(value)
            case "timestamptz":
                epoch = "cast('1970-01-01' as datetime(6))"
                micros = f"unix_timestamp({value}) * 1000000"
                return _without_zeros(f"{epoch} + interval {micros} microsecond")
            case "binary":
                return f"concat('x', lower(hex({value})))"
            case "json":
                return f"concat({column.json_mark}, convert({value} using utf8mb4))"
        return f"convert({value} using utf8mb4)"

    def as_text(self, value: str) -> str:
        """The server converts a value wherever text is expected."""
        return value

    def joined(self, fields: Sequence[str]) -> str:
        """The separator is binary, so that text of any collations can be joined."""
        return f"concat_ws(x'7c', {', '.join(fields)})"

    def hash(self, text: str, hashing: Hash) -> str:
        digest = f"sha2(concat('{hashing.seed}|', {text}), 256)"
        return f"cast(conv(left({digest}, {HASH_DIGITS}), 16, 10) as unsigned)"

    def bytewise(self, text: str) -> str:
        """By a digest, because grouping reads only the first `max_sort_length` bytes."""
        return f"unhex(sha2({text}, 256))"

    def integer(self, column: HostColumn) -> str:
        """Adding drops the zeros of `zerofill`, and reads a BIT as a number."""
        return f"({column.sql} + 0)"

    def to_float32(self, number: str) -> str:
        return f"cast({number} as float)"

    def to_integer(self, number: str) -> str:
        return f"cast({number} as signed)"

    def oddity(self, column: HostColumn, common: CommonType) -> str | None:
        value = column.sql
        match column.kind:
            case "integer" if common.kind != "float" and column.native_type in ("bigint", "bit"):
                return ranked(f"{self.integer(column)} >= {2**63}")
            case "decimal":
                return ranked(f"abs({value}) >= {common.overflows_at}")
            case "date" | "timestamp":
                is_zero = f"year({value}) * month({value}) * day({value}) = 0"
                is_past_its_month = f"day({value}) > 28 and day({value}) > day(last_day({value}))"
                return ranked(f"{is_zero} or ({is_past_its_month})")
            case "timestamptz":
                return ranked(f"{value} is not null and coalesce(unix_timestamp({value}), 0) = 0")
            case "time":
                return ranked(f"time_to_sec({value}) not between 0 and 86399.999999")
        return super().oddity(column, common)


def _without_zeros(with_a_point: str) -> str:
    return f"trim(trailing '.' from trim(trailing '0' from {with_a_point}))"


def _time_text(value: str) -> str:
    whole = f"substring_index({value}, '.', 1)"
    return f"if(microsecond({value}), trim(trailing '0' from {value}), {whole})"
