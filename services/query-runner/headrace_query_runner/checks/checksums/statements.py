"""The statements that one host is sent. Each reads the source's own query as a subquery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headrace_query_runner.checks.checksums.buckets import BUCKETS, CHECKSUM_MODULUS
from headrace_query_runner.checks.checksums.engines.base import (
    BUCKET,
    CommonType,
    Engine,
    Hash,
    HostColumn,
    over,
)
from headrace_query_runner.fetch.failures import RunFailed
from headrace_shared.sql.binding.statements import Statement

LABEL = "headrace_source"
"""Stands for `_source` in a statement."""
_GROUPED_NATIVELY = ("integer", "decimal", "float", "boolean", "date", "time", "timestamp")


class CannotChecksum(RunFailed):
    code = "cannot_checksum"

    def __init__(self, cause: str) -> None:
        detail = f"Headrace cannot use checksums, because {cause}. Remove `compare.method`."
        super().__init__(self.code, detail)


@dataclass(frozen=True)
class RowLayout:
    """How every host of every source writes a row."""

    keys: Sequence[str]
    types: Mapping[str, CommonType | None]
    """Each key and compared column. None if the sources' types have nothing in common."""
    hashing: Hash


def no_rows(query: Statement) -> Statement:
    return over(query, "*", "limit 0")


def count_up_to(query: Statement, limit: int) -> Statement:
    return over(over(query, "1 as one", f"limit {limit}"), "count(*)")


class HostSql:
    def __init__(
        self,
        engine: Engine,
        query: Statement,
        columns: Mapping[str, HostColumn],
        layout: RowLayout,
        side: int,
    ) -> None:
        """`columns` has those of the layout that this host has. Raises `CannotChecksum`."""
        self._engine = engine
        self._query = query
        self._columns = columns
        self._layout = layout
        self._side = side
        self._texts = {
            name: text
            for name, common in layout.types.items()
            if common and name in columns and (text := engine.text(columns[name], common))
        }
        for key in layout.keys:
            if key not in self._texts or columns[key].kind == "json":
                raise CannotChecksum(
                    f"the key '{key}' is absent on a host, has types that do not agree, or has "
                    "one with no checksum, such as json"
                )

    def checksums(self) -> Statement:
        """By bucket: the rows, their checksum, the bytes of their text, and each oddity."""
        engine = self._engine
        lengths = [
            f"coalesce({engine.size(engine.as_text(column.sql))}, 0)"
            for column in self._columns.values()
            if column.kind in ("text", "binary", "json")
        ]
        outputs = [
            f"{self._bucket} as {BUCKET}",
            "count(*)",
            f"sum({self._row_hash}) % {CHECKSUM_MODULUS}",
            f"sum({' + '.join(lengths) or '0'})",
        ]
        for number, (name, common) in enumerate(self._layout.types.items()):
            if common and name in self._texts:
                oddity = engine.oddity(self._columns[name], common)
                outputs += [f"max({oddity}) as odd{number}"] if oddity else []
        return over(self._query, ", ".join(outputs), "group by 1")

    def repeats(self, buckets: Sequence[int] | None = None) -> Statement:
        """By bucket: how many rows repeat a key. It can use an index on the key."""
        keys = [
            column.sql
            if column.kind in _GROUPED_NATIVELY
            else self._engine.bytewise(self._texts[key])
            for key in self._layout.keys
            if (column := self._columns[key]).sql != LABEL
        ]
        grouping = f"group by {', '.join(keys)}" if keys else ""
        repeated = over(
            self._in_buckets("q.*", buckets) if buckets else self._query,
            f"min({self._bucket}) as {BUCKET}, count(*) - 1 as headrace_repeats",
            f"{grouping} having count(*) > 1",
        )
        return over(repeated, f"{BUCKET}, sum(headrace_repeats)", "group by 1")

    def key_hashes(self, buckets: Sequence[int]) -> Statement:
        """Each row's bucket and a hash of its key, to find a key that two hosts both have."""
        if any(self._columns[key].kind == "float" for key in self._layout.keys):
            raise CannotChecksum("a key is a float, and every source is a fleet")
        key_hash = self._hash_of([self._field(key) for key in self._layout.keys] or ["'none'"])
        return self._in_buckets(f"{key_hash} as headrace_hash", buckets)

    def rows(self, buckets: Sequence[int]) -> Statement:
        """Each row's bucket and hash, and then the compared columns."""
        own = [column.sql for column in self._columns.values() if column.sql != LABEL]
        return self._in_buckets(", ".join([f"{self._row_hash} as headrace_hash", *own]), buckets)

    def _in_buckets(self, outputs: str, buckets: Sequence[int]) -> Statement:
        return self._engine.in_buckets(self._query, self._bucket, outputs, buckets)

    @property
    def _row_hash(self) -> str:
        return self._hash_of(list(map(self._field, self._layout.types)))

    @property
    def _bucket(self) -> str:
        """Equal keys must get the same one on every host, or each side would miss the other's."""
        engine, keys = self._engine, self._layout.keys
        types = [self._layout.types[key] for key in keys]
        if types == [CommonType("integer")]:
            number = engine.integer(self._columns[keys[0]])
            return engine.to_integer(f"coalesce(abs({number} % {BUCKETS}), 0)")
        fields = [
            self._rounded(self._columns[key]) if common == CommonType("float") else self._field(key)
            for key, common in zip(keys, types, strict=True)
        ]
        return f"abs({self._hash_of(fields)} % {BUCKETS})" if keys else "abs(0)"

    def _rounded(self, column: HostColumn) -> str:
        """Engines print a float differently, so a key's bucket depends on a rounded value."""
        value = column.sql
        is_ordinary = f"{value} between 1e-30 and 1e30 or {value} between -1e30 and -1e-30"
        narrow = self._engine.to_float32(f"case when {is_ordinary} then {value} else 0 end")
        scaled = f"case when abs({narrow}) < 1e15 then floor({narrow} * 4096) else 0 end"
        return self._engine.to_integer(scaled)

    def _hash_of(self, fields: Sequence[str]) -> str:
        return self._engine.hash(self._engine.joined(fields), self._layout.hashing)

    def _field(self, name: str) -> str:
        """A null is `!`, and text follows its length, so that no value can pass for others.

        A value with no canonical text differs from every other source's, so its row is fetched.
        """
        engine, unlike_others = self._engine, f"'!{self._side}'"
        if not (column := self._columns.get(name)):
            return unlike_others
        if_null = f"case when {engine.is_null(column.sql)} then '!'"
        if not (text := self._texts.get(name)):
            return f"{if_null} else {unlike_others} end"
        if column.kind in ("text", "json"):
            return f"{if_null} end, {engine.length(text, self._layout.hashing)}, {text}"
        return f"{if_null} end, {text}"
