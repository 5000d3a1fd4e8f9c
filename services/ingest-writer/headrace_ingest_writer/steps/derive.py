"""A field from a SQL expression, computed in the sandbox."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from headrace_ingest_writer.steps import paths
from headrace_ingest_writer.steps.groups import Group, Read, StepRun, grouped
from headrace_ingest_writer.steps.kinds import INTEGER, JSON, Kind, to_cells
from headrace_ingest_writer.steps.rows import CannotTake, Row, set_kind
from headrace_shared.core.notices import Code
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.sources.steps import Derive
from headrace_shared.rows import as_text, distinct_names
from headrace_shared.sandbox import OutOfMemory, QueryFailed, WorkerLost
from headrace_shared.sandbox.protocol import LEAST_DECIMAL_DIGITS
from headrace_shared.sql.analysis.expressions import RowExpression
from headrace_shared.steps.base import StepFailed, StepRows, is_all_null, offload
from headrace_shared.steps.normalise.derive import derive as derive_column
from headrace_shared.steps.pipeline_rules import is_within

CAUSES_LOOKED_UP = 3  # each takes a query of its own
_FAILS_ON_ITS_VALUES = "the expression fails on its values. Preview the message alone to see why"
_WRONG_FOR_ANY_INPUT = re.compile(
    r"Parser Error|Catalog Error|Binder Error: (column .* must appear in the GROUP BY"
    r"""|No function matches the given name and argument types '\w+\(("NULL"(, )?)*\)')"""
)
# The whole column turns to text for the sake of one value.
_FALLBACKS = (Code.KEPT_AS_TEXT, Code.FINE_TIMES, Code.NUMBERS_AS_TEXT, Code.VALUES_LOST)


class _Result(NamedTuple):
    column: pa.ChunkedArray
    kind: Kind | None
    """None to go by each value's JSON."""


async def derive(run: StepRun, rows: Sequence[Row], step: Derive, sql: RowExpression) -> None:
    await _Derivation(run, step, sql).apply(rows)


class _Derivation:
    def __init__(self, run: StepRun, step: Derive, sql: RowExpression) -> None:
        self._run, self._step, self._sql = run, step, sql
        self._spellings: dict[str, list[str]] = {}
        for name in sorted(sql.fields()):
            self._spellings.setdefault(name.lower(), []).append(name)
        self._objects = {name.lower() for name in sql.objects()}
        [self._position] = distinct_names(["_position"], reserved=self._spellings)
        """A column that numbers the rows, until the result replaces it."""
        self._causes_left = CAUSES_LOOKED_UP

    async def apply(self, rows: Sequence[Row]) -> None:
        for group in await offload(len(rows), self._groups, rows):
            await self._compute(group, may_test=True)

    def _groups(self, rows: Sequence[Row]) -> list[Group]:
        groups = []
        for group in grouped(self._run, rows, self._read):
            lacks_values = any(map(is_all_null, group.columns))
            for part in group.split(lacks_values and row.is_partial for row in group.rows):
                if lacks_values and part.rows[0].is_partial:
                    # A value made from what a delete lacks could name the wrong row.
                    for row in part.rows:
                        paths.remove(row.members, self._step.column)
                else:
                    groups += _by_width(part)
        return groups

    def _read(self, row: Row) -> list[Read]:
        target = self._step.column
        if any(name != target and is_within(target, name) for name in row.details.unchanged):
            raise CannotTake(f"'{target}' is a part of a value that the event leaves out")
        return [self._field(row, name, spellings) for name, spellings in self._spellings.items()]

    def _field(self, row: Row, name: str, spellings: Sequence[str]) -> Read:
        """Names in SQL ignore case, but a field with the very spelling wins."""
        cell, kind = row.read(spellings[0])
        if cell is None or len(spellings) > 1:
            keys = [key for key in (*row.members, *row.details.unchanged) if key.lower() == name]
            if len(keys) > 1:
                raise CannotTake(f"SQL cannot tell its fields '{keys[0]}' and '{keys[1]}' apart")
            if len(spellings) > 1 and "." in name:
                raise CannotTake(f"the expression spells the path '{name}' in two ways")
            cell, kind = row.read(keys[0]) if keys else (cell, kind)
        return cell, JSON if name in self._objects and cell in (None, NULL) else kind

    async def _compute(self, group: Group, *, may_test: bool) -> None:
        try:
            result = await self._query(group, self._step.expression)
        except WorkerLost:
            raise
        except (QueryFailed, OutOfMemory, StepFailed) as error:
            if _WRONG_FOR_ANY_INPUT.match(error.detail):
                raise
            if len(group.rows) == 1 or (may_test and await self._fails_on_types(group, error)):
                self._run.set_aside(group.rows, error.detail.partition("\n")[0])
            elif not (may_test and await self._without_failing_rows(group)):
                for half in group.halves():
                    await self._compute(half, may_test=False)
            return
        await offload(len(group.rows), self._write, group, result)

    async def _fails_on_types(self, group: Group, error: Exception) -> bool:
        """DuckDB also reports some bad values, such as a JSON path, as binder errors."""
        if not (isinstance(error, QueryFailed) and error.is_binder_error):
            return False
        never = f"case when {self._position} < 0 then (\n{self._step.expression}\n) is null end"
        return await self._test(group, never) is None

    async def _test(self, group: Group, condition: str) -> list[bool | None] | None:
        try:
            truths: list[bool | None] = (await self._query(group, condition)).column.to_pylist()
        except WorkerLost:
            raise
        except (QueryFailed, OutOfMemory, StepFailed):
            return None
        return truths

    async def _without_failing_rows(self, group: Group) -> bool:
        """Finds all of them with one query. False if that cannot tell them from the others."""
        fails = await self._test(group, self._sql.failure_test()) or []
        failing = [at for at, each in enumerate(fails) if each]
        if not failing:
            return False
        alone, self._causes_left = self._causes_left, max(self._causes_left - len(failing), 0)
        for position in failing[:alone]:
            await self._compute(group.take([position]), may_test=False)
        self._run.set_aside([group.rows[at] for at in failing[alone:]], _FAILS_ON_ITS_VALUES)
        if others := [at for at, each in enumerate(fails) if not each]:
            await self._compute(group.take(others), may_test=False)
        return True

    async def _query(self, group: Group, expression: str) -> _Result:
        names = [spellings[0] for spellings in self._spellings.values()]
        target = self._position
        table = pa.table([*group.columns, pa.arange(0, len(group.rows))], [*names, target])
        step = Derive(op="derive", column=target, expression="null")
        step = step.model_copy(
            update={"expression": expression}
        )  # a test may pass its length limit
        rows = await derive_column(StepRows(table), step, self._run.context_for(*group.kinds))
        codes = {notice.code: notice for notice in rows.notices if notice.code in _FALLBACKS}
        column = rows.table[target]
        if Code.NUMBERS_AS_TEXT in codes:
            return _Result(column.cast(pa.json_()), None)
        for notice in codes.values():
            if len(group.rows) > 1 or notice.code == Code.VALUES_LOST:
                raise StepFailed(notice.code, notice.text.replace(target, self._step.column))
        # A 128-bit result is a decimal only if one of its values needs that, so let each decide.
        is_whole = Kind.of(column) in (INTEGER, Kind("decimal"))
        return _Result(column, None if is_whole else Kind.of(column))

    def _write(self, group: Group, result: _Result) -> None:
        path, nulled = self._step.column, []
        for row, cell in zip(group.rows, to_cells(result.column), strict=True):
            if cell is None:
                nulled.append(row)
            paths.put(row.members, path, NULL if cell is None else cell)
            row.forget_unchanged(path)
        set_kind(group.rows, path, result.kind)
        if None in group.kinds:  # a null made from a null of unknown type
            set_kind(nulled, path, None)


def _by_width(group: Group) -> list[Group]:
    """DuckDB sees a decimal column as wide as its widest value, which decides what it rounds."""
    widths = [
        [
            max(len(text.lstrip("-0").replace(".", "")), LEAST_DECIMAL_DIGITS)
            for text in texts.to_pylist()
        ]
        for texts in (as_text(each) for each in group.columns if pa.types.is_decimal(each.type))
        if not texts.null_count
    ]
    return group.split(zip(*widths, strict=True)) if widths else [group]
