"""Compares sources' rows key by key. Rows that did not arrive are never reported as mismatches."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from headrace_query_runner.checks.rows.alignment import stacked
from headrace_query_runner.checks.rows.comparison_sql import REASONS, Part, comparison_sql
from headrace_query_runner.checks.rows.repeated import RepeatedRows, repeated_rows
from headrace_query_runner.checks.rows.value_sql import Side
from headrace_query_runner.checks.unverifiable_keys import UnverifiableKeys
from headrace_shared.models.checks.compare import Compare, Comparison, Verdict
from headrace_shared.rows import distinct_names, type_name
from headrace_shared.rows.casts import cast_or_null
from headrace_shared.sandbox import OutOfMemory, Sandbox, SandboxError, SharedStore
from headrace_shared.steps.base import StepFailed

# What DuckDB needs for a key: a part for each source and each value, and copies of the data.
_BYTES_PER_SLOT = 24
_COPIES = 2
_MOST_PARTS = 256
# Each part reads all the keys again. A few cost little time, and save most of the memory.
_CHEAP_PARTS = 4
_SMALL_PART_ROWS = 60_000


@dataclass(frozen=True)
class ComparedPart:
    counts: Counter[str]
    """Its keys, by reason."""
    rows: pa.Table
    """Those that did not match, by reason and then by key."""
    repeated: RepeatedRows | None
    share: float


async def compare_in_parts(
    tables: Mapping[str, pa.Table | None],
    unverifiable: Mapping[str, UnverifiableKeys],
    compare: Compare,
    sandbox: Sandbox,
    *,
    timeout_seconds: float,
    memory_bytes: int,
) -> AsyncIterator[ComparedPart]:
    """Splits the keys by their hash into parts that fit in the sandbox's `memory_bytes`.

    `tables` has None for a source that failed. `unverifiable` omits complete sources.
    """
    data = await asyncio.to_thread(stacked, tables, compare)
    inputs, sides = {"data": data}, []
    for number, source in enumerate(tables):
        keys = unverifiable.get(source)
        condition = _is_unverifiable(keys, compare, inputs) if keys else "false"
        sides.append(Side(number, condition, rows_are_valid=bool(keys and keys.rows_are_valid)))
    store = SharedStore()
    shared = {name: [await asyncio.to_thread(store.append, each)] for name, each in inputs.items()}
    count = _part_count(data, len(sides), memory_bytes) if compare.keys else 1
    parts = [Part(number, count) for number in range(count)]
    while parts:
        part = parts.pop()
        try:
            result = await sandbox.query(
                await asyncio.to_thread(comparison_sql, compare, sides, data.schema, part),
                parameters=[*tables, *_value_names(compare)],
                tables=shared,
                timeout_seconds=timeout_seconds,
            )
        except SandboxError as error:
            if not (isinstance(error, OutOfMemory) and compare.keys and part.of < _MOST_PARTS):
                raise StepFailed(error.code, f"compare: {error.detail}") from None
            parts += part.halves()
            continue
        first = result.table.select(["reason", "key_count"]).slice(0, len(REASONS)).to_pylist()
        counts = {REASONS[row["reason"]]: row["key_count"] for row in first if row["key_count"]}
        rows = _named(result.table.slice(len(counts)), compare, list(tables))
        repeated = await asyncio.to_thread(repeated_rows, data, rows, compare)
        yield ComparedPart(Counter(counts), rows, repeated, 1 / part.of)


def _part_count(data: pa.Table, sources: int, memory_bytes: int) -> int:
    slots = data.num_rows * data.num_columns * sources
    needed_bytes = slots * _BYTES_PER_SLOT + data.nbytes * _COPIES
    cheap = min(data.num_rows // _SMALL_PART_ROWS, _CHEAP_PARTS)
    return max(math.ceil(needed_bytes / memory_bytes), cheap, 1)


def _is_unverifiable(keys: UnverifiableKeys, compare: Compare, inputs: dict[str, pa.Table]) -> str:
    """SQL that is true for the unverifiable keys. Adds the table that it reads to `inputs`."""
    if keys.key is None or keys.values is None:
        return "true"
    key, table = f"k{compare.keys.index(keys.key)}", f"hosts{len(inputs)}"
    kind = inputs["data"].field(key).type
    values = cast_or_null(keys.values, type_name(kind), scale=getattr(kind, "scale", None))
    inputs[table] = pa.table({"host": values})
    has_null = keys.values.null_count > 0
    return f"coalesce({key} in (select host from {table} where host is not null), {has_null})"


def comparison_of(counts: Counter[str], *, is_complete: bool) -> Comparison:
    verdict: Verdict = "match" if is_complete else "inconclusive"
    if counts["different"] or counts["missing"] or counts["duplicate"]:
        verdict = "mismatch"
    return Comparison(
        verdict=verdict,
        matched=counts["matched"],
        different=counts["different"],
        missing=counts["missing"],
        unknown=counts["unknown"],
        duplicate_keys=counts["duplicate"],
    )


def _value_names(compare: Compare) -> list[str]:
    uses = Counter(value.column for value in compare.listed_values)
    return [
        f"{value.column}_{value.aggregate}"
        if value.aggregate and uses[value.column] > 1
        else value.column
        for value in compare.listed_values
    ]


def _named(rows: pa.Table, compare: Compare, sources: list[str]) -> pa.Table:
    keys = distinct_names(compare.keys, reserved=["reason", "detail"])
    columns = [(key, rows[f"k{i}"]) for i, key in enumerate(keys)]
    columns += [("reason", pa.array(REASONS).take(rows["reason"])), ("detail", rows["detail"])]
    for i, value in enumerate(_value_names(compare)):
        columns += [(f"{name}.{value}", rows[f"shown{i}_{s}"]) for s, name in enumerate(sources)]
    columns += [(f"{name}._rows", rows[f"n{side}"]) for side, name in enumerate(sources)]
    names, arrays = zip(*columns, strict=True)
    return pa.table(list(arrays), names=distinct_names(names))
