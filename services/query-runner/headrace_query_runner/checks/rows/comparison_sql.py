"""The SQL of a comparison. It has no text from users: columns and sources are numbered.

It groups all sources' rows by key instead of joining them, so null keys match and duplicate keys
do not multiply.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from headrace_query_runner.checks.rows.value_sql import Side, ValueSql, any_of
from headrace_shared.models.checks.compare import Compare

# In the order of the result. A key gets the first reason that is certain.
REASONS = ("duplicate", "missing", "different", "unknown", "matched")
_DUPLICATE, _MISSING, _DIFFERENT, _UNKNOWN, _MATCHED = range(len(REASONS))


class Part(NamedTuple):
    """The keys whose hash leaves this remainder."""

    number: int
    of: int

    def halves(self) -> "list[Part]":
        return [Part(self.number, 2 * self.of), Part(self.number + self.of, 2 * self.of)]


def comparison_sql(compare: Compare, sides: Sequence[Side], schema: pa.Schema, part: Part) -> str:
    """First a row for each reason, whose `key_count` says how many have it; then unmatched keys.

    It takes the sides' names, and then the values' names, as parameters.
    """
    keys = [f"k{i}" for i in range(len(compare.keys))]
    values = [
        ValueSql(i, each, schema.field(f"v{i}").type)
        for i, each in enumerate(compare.listed_values)
    ]
    grouped = [f"count(*) filter (side = {s.number}) as n{s.number}" for s in sides]
    grouped += [column for value in values for s in sides for column in value.aggregates(s)]
    flags = [f"{s.unverifiable_sql} as {s.is_unverifiable}" for s in sides]
    differences = [f"{value.differs(sides, surely=True)} as d{value.number}" for value in values]
    shown = [
        f"{value.shown(s)} as shown{value.number}_{s.number}" for value in values for s in sides
    ]
    shown += [f"n{s.number}" for s in sides]
    # Hashed twice, as DuckDB's own table places a key by the first hash.
    is_in_part = (
        f"hash(hash({', '.join(keys)})) % {part.of} = {part.number}" if part.of > 1 else "true"
    )
    return f"""
        with grouped as (
            select {", ".join(keys + grouped)} from data where {is_in_part}
            group by {", ".join(keys) or "()"}
            having count(*) > 0
        ),
        flagged as (select *, {", ".join(flags)} from grouped),
        compared as (select {", ".join(["*", *differences])} from flagged),
        classified as materialized (
            select *, {_reason(compare, sides, values)} as reason from compared
        )
        from (
            select reason, count(*) as key_count from classified group by reason
            union all by name
            select {", ".join(["reason", f"{_detail(sides, values)} as detail", *keys, *shown])}
            from classified where reason < {_MATCHED}
        )
        order by {", ".join(["key_count is null", "reason", *keys])}
    """


def _reason(compare: Compare, sides: Sequence[Side], values: Sequence[ValueSql]) -> str:
    once = compare.expects_one_row_a_key
    any_discrepancy = [f"n{s.number} = 0" for s in sides]
    any_discrepancy += [f"n{s.number} > 1" for s in sides if once]
    any_discrepancy += [value.differs(sides, surely=False) for value in values]
    any_unverifiable = any_of(s.is_unverifiable for s in sides)
    return f"""case
        when {any_of(s.surely_has(2) for s in sides if once)} then {_DUPLICATE}
        when {any_of(s.surely_has(1) for s in sides)} and {any_of(map(_surely_lacks, sides))}
            then {_MISSING}
        when {any_of(f"d{value.number}" for value in values)} then {_DIFFERENT}
        when {any_unverifiable} and {any_of(any_discrepancy)} then {_UNKNOWN}
        else {_MATCHED} end::tinyint"""


def _surely_lacks(side: Side) -> str:
    return f"(n{side.number} = 0 and not {side.is_unverifiable})"


def _detail(sides: Sequence[Side], values: Sequence[ValueSql]) -> str:
    def names(words: str, conditions: Iterable[str], first_parameter: int = 1) -> str:
        numbered = enumerate(conditions, first_parameter)
        chosen = [f"case when {condition} then ${n}::text end" for n, condition in numbered]
        return f"'{words} ' || concat_ws(', ', {', '.join(chosen) or 'null'})"

    return f"""case reason
        when {_DUPLICATE} then {names("more than once in", (s.surely_has(2) for s in sides))}
        when {_MISSING} then {names("not in", map(_surely_lacks, sides))}
        when {_DIFFERENT}
            then {names("differs in", (f"d{value.number}" for value in values), len(sides) + 1)}
        else {names("incomplete data from", (s.is_unverifiable for s in sides))} end"""
