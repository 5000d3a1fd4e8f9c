"""Small questions for a host that has sent its partials, about what those cannot show.

None of them reads a row.
"""

from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from headrace_query_runner.drivers.base import NATIVE_TYPE_KEY
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_query_runner.fetch.combine.engines import CannotCombine
from headrace_query_runner.fetch.combine.hosts.collations import (
    EQUALITY_SAMPLES,
    SAMPLES,
    Collation,
    collation_from_ranks,
    collation_in_mysql,
)
from headrace_query_runner.fetch.combine.hosts.host_sql import HostSql
from headrace_query_runner.fetch.combine.hosts.portable import other_meaning
from headrace_query_runner.fetch.combine.hosts.type_assumptions import Assumption
from headrace_query_runner.fetch.combine.planning.plan import Partial
from headrace_shared.core.notices import Code
from headrace_shared.rows import type_name

_TABLE_COLUMNS = "table columns"
_POSTGRES_TEXT = {b"text", b"character varying", b"character", b"name"}
_BY_TYPE = {"uuid": Collation.UUID} | dict.fromkeys(
    ("enum", "inet", "cidr", "macaddr"), Collation.UNKNOWN_ORDER
)


@lru_cache
def _sample_rows(family: str, *, is_ordered: bool) -> str:
    """A select of each sample's number and text."""
    samples = SAMPLES if is_ordered else EQUALITY_SAMPLES
    literals = [text.replace("'", "''") for text in samples]
    if family == "postgres":  # it plans one literal much faster than a list of them
        texts = f"unnest(string_to_array('{'X'.join(literals)}', 'X'))"
        return f"select n, v from {texts} with ordinality as samples (v, n)"
    rows = ", ".join(f"({n}, '{text}')" for n, text in enumerate(literals))
    return f"select * from (values {rows}) as samples"


@lru_cache(maxsize=16)  # a fleet's hosts mostly give the same answer
def _collation_of(numbers: tuple[str, ...], *, is_ordered: bool) -> Collation:
    """`numbers` has each sample's number, and then its rank."""
    pairs = sorted(zip(map(int, numbers[::2]), map(int, numbers[1::2]), strict=True))
    samples = SAMPLES if is_ordered else EQUALITY_SAMPLES
    return collation_from_ranks(samples, [rank for _, rank in pairs])


class FollowUps:
    def __init__(self, host: HostSql, assumptions: Sequence[Assumption], foreign_type: str) -> None:
        """The assumptions are those of translating this query for members of `foreign_type`."""
        self._host, self._plan = host, host.plan
        self._foreign_type = foreign_type
        self._assumptions: dict[str, list[Assumption]] = {}
        for each in assumptions if host.engine.family != "sqlite" else ():  # it declares no types
            self._assumptions.setdefault(host.tables_of(each.operand), []).append(each)

    def queries(self, rows: Sequence[pa.Table]) -> dict[str, str]:
        """By a partial's name, or by another subject. They still have their placeholders."""
        host = self._host
        asked = {
            field.name: self._about_text(partial, field)
            for schema in dict.fromkeys(table.schema for table in rows)
            for field in schema
            if field.type == pa.string()
            and (partial := self._plan.partials.get(field.name))
            and (partial.is_matched or partial.is_ordered)
        }
        if self._plan.aliases_used:
            asked[_TABLE_COLUMNS] = host.no_rows("*")
        for tables, assumptions in self._assumptions.items():
            operands = ", ".join(host.translated(each.operand) for each in assumptions)
            asked[tables] = f"select {operands} {tables} limit 0"
        return {subject: f"{host.with_clause} {sql}".strip() for subject, sql in asked.items()}

    def check(self, answers: dict[str, RowCollector]) -> None:
        """Raises `CannotCombine` if the host's tables are not as the plan assumed."""
        if answer := answers.get(_TABLE_COLUMNS):
            names = {name.lower() for name in answer.schema.names}
            if clashes := sorted(self._plan.aliases_used & names):
                raise CannotCombine(
                    f"`{clashes[0]}`, which is both an alias and a table's column",
                    "Write the expression or its position in its place, or choose another alias.",
                )
        for tables in self._assumptions.keys() & answers.keys():
            for assumed, field in zip(
                self._assumptions[tables], answers[tables].schema, strict=True
            ):
                if type_name(field.type) in assumed.is_not:
                    raise other_meaning(assumed.operation, self._plan.engine, self._foreign_type)

    def collation(self, partial: Partial, answer: RowCollector) -> Collation | str:
        family, first = self._host.engine.family, answer.rows[0]
        if family == "mysql":
            has_own_order = any(notice.code is Code.OWN_ORDER for notice in answer.notices)
            if partial.is_ordered and (has_own_order or first[0] == "binary" or first[2]):
                return Collation.UNKNOWN_ORDER  # an enum, a set, a uuid or an address
            return collation_in_mysql(first[0])
        type_word, *numbers = first[0].lower().replace("(", " ").split()
        if type_word not in ("text", "varchar"):
            return _BY_TYPE.get(type_word, Collation.UNKNOWN)
        return _collation_of(tuple(numbers), is_ordered=partial.is_ordered)

    def _about_text(self, partial: Partial, field: pa.Field) -> str:
        assert partial.argument
        family, sql = self._host.engine.family, self._host.text(partial.argument)
        typed_null = self._host.no_rows(f"{sql} as v")
        if family == "mysql":
            # A uuid or an address has the coercibility of a number.
            return (
                "select collation(v), v, coercibility(v) = 5 from (select 1) as one "
                f"left join ({typed_null}) as typed on true"
            )
        if family == "postgres" and field.metadata[NATIVE_TYPE_KEY] not in _POSTGRES_TEXT:
            return (
                "select case typtype when 'e' then 'enum' else typname end from pg_type "
                f"where oid = pg_typeof(({typed_null}))"
            )
        kind = f"typeof(({typed_null}))" if family == "duckdb" else "'text'"
        samples = _sample_rows(family, is_ordered=partial.is_ordered)
        # The union gives the samples the column's collation. One value is read faster than rows.
        return (
            f"select {kind} || ' ' || {'group_concat' if family == 'sqlite' else 'string_agg'}"
            "(n || ' ' || place, ' ') "
            "from (select n, dense_rank() over (order by v) as place from ("
            f"select 0 as n, cast(v as text) as v from ({typed_null}) as typed union all {samples}"
            ") as texts) as ranked"
        )
