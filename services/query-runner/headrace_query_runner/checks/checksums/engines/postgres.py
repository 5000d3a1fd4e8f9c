"""Checksums on PostgreSQL.

Its typed hashes are made for hash tables: `hash_numeric` ignores the sign, and records' hashes keep
their sum when values swap rows. So it is the row's text that is hashed, even between two servers.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from headrace_query_runner.checks.checksums.engines.base import (
    BUCKET,
    HASH_DIGITS,
    CommonType,
    Engine,
    Hash,
    HostColumn,
    over,
)
from headrace_shared.sql.binding.statements import Statement

_CAST_AS_SENT = {"text", "name", "character", "character varying", "uuid"}
_ABOVE_ANY_SCALE = 1_000_000
_FIELDS_IN_A_CALL = 33  # each has up to three arguments, and a function takes 100


class Postgres(Engine):
    # The hash reads bytes, in the machine's order. `é` in UTF-8 and `Ã©` in Latin-1 have the same.
    hash_probe = "select getdatabaseencoding()::text, hashtextextended('a sample of text', 1)"
    cost = 2

    def text(self, column: HostColumn, common: CommonType) -> str:
        value = column.sql
        match column.kind:
            case "integer" | "boolean":
                return self.integer(column)
            case "decimal":
                return f"trim_scale({value}::numeric)"
            case "float" if column.native_type == "real":
                return f"('f' || {value}::float8)"
            case "date" if common.kind == "timestamp":
                return f"{value}::timestamp"
            case "timestamptz":
                return f"({value} at time zone 'UTC')"
            case "binary":
                return f"('x' || encode({value}, 'hex'))"
            case "text" if column.native_type in _CAST_AS_SENT:
                return f"{value}::text"
            case "text":  # a cast would add `/32` to an address
                return f"(case when not ({self.is_null(value)}) then concat({value}) end)"
            case "json":
                return f"({column.json_mark} || {value}::text)"
        return value

    def length(self, text: str, hashing: Hash) -> str:
        return self.size(text if hashing.function == "postgres" else _utf8(text))

    def is_null(self, value: str) -> str:
        """`is null` would look inside a record."""
        return f"{value} is not distinct from null"

    def joined(self, fields: Sequence[str]) -> str:
        if len(fields) > _FIELDS_IN_A_CALL:
            starts = range(0, len(fields), _FIELDS_IN_A_CALL)
            return self.joined([self.joined(fields[n : n + _FIELDS_IN_A_CALL]) for n in starts])
        return f'{super().joined(fields)} collate "C"'

    def hash(self, text: str, hashing: Hash) -> str:
        if hashing.function == "postgres":
            return f"hashtextextended({text}, {hashing.seed})"
        seeded = _utf8(f"'{hashing.seed}|' || {text}")
        return f"('x' || encode(sha256({seeded}), 'hex'))::bit({HASH_DIGITS * 4})::int8"

    def bytewise(self, text: str) -> str:
        return f'{text}::text collate "C"'

    def integer(self, column: HostColumn) -> str:
        return f"{column.sql}::int8" if column.native_type == "oid" else super().integer(column)

    def oddity(self, column: HostColumn, common: CommonType) -> str | None:
        """A `numeric` may be NaN. With no declared scale, it takes that of its longest value."""
        if column.native_type == "money":
            return super().oddity(replace(column, sql=f"{column.sql}::numeric"), common)
        if column.native_type != "numeric":
            return super().oddity(column, common)
        scale = 0 if column.scale else f"scale({column.sql})"
        too_large = f"abs({column.sql}) >= {common.overflows_at}"
        return f"case when {too_large} then {_ABOVE_ANY_SCALE} else {scale} end"

    def in_buckets(
        self, query: Statement, bucket: str, outputs: str, buckets: Sequence[int]
    ) -> Statement:
        """The planner moves no test past an `offset`."""
        fenced, where = over(query, "*", "offset 0"), f"where {_is_among(bucket, buckets)}"
        return over(fenced, f"{bucket} as {BUCKET}, {outputs}", where)


def _is_among(bucket: str, buckets: Sequence[int]) -> str:
    """By a bitmap, since the server may search a long list from its start for each row."""
    bits = np.zeros(buckets[-1] + 2, np.bool_)
    bits[list(buckets)] = True
    bitmap = np.packbits(bits, bitorder="little").tobytes().hex()
    return f"get_bit(decode('{bitmap}', 'hex'), least({bucket}, {len(bits) - 1})::int) = 1"


def _utf8(text: str) -> str:
    return f"convert_to({text}, 'UTF8')"
