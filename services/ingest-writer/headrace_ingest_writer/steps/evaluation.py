"""Computes an expression for a group, and finds the messages that it fails on in few queries."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa

from headrace_ingest_writer.steps.groups import Group, StepRun
from headrace_ingest_writer.steps.kinds import INTEGER, Kind, needs_text
from headrace_shared.core.notices import Code
from headrace_shared.models.sources.steps import Derive
from headrace_shared.rows import distinct_names
from headrace_shared.sandbox import OutOfMemory, QueryFailed, QueryTimeout, WorkerLost
from headrace_shared.sql.analysis.expressions import RowExpression
from headrace_shared.steps.base import StepFailed, StepRows, offload
from headrace_shared.steps.normalise.derive import derive as derive_column

CAUSES_LOOKED_UP = 3  # each takes a query of its own
PARTS_AFTER_COSTLY_FAILURE = 16  # halving would meet that failure four times as often

_FAILS_ON_ITS_VALUES = "the expression fails on its values. Preview the message alone to see why"
_OUTSIDE_THE_CALENDAR = "the result is outside the years 1 to 9999"
_COSTLY = {
    QueryTimeout: "the expression takes too long on its values",
    OutOfMemory: "the expression needs too much memory for its values",
    WorkerLost: "the process that computes the expression ends on its values",
}
_WRONG_FOR_ANY_INPUT = re.compile(
    r"Parser Error|Catalog Error|Binder Error: (column .* must appear in the GROUP BY"
    r"|Referenced column|Deprecated lambda|The .* must be a constant"
    r"""|No function matches the given name and argument types '\w+\(("NULL"(, )?)*\)')"""
)
_TIMES_AS_TEXT = {Code.KEPT_AS_TEXT, Code.FINE_TIMES}


class Result(NamedTuple):
    column: pa.ChunkedArray
    codes: set[Code]
    """Of the notices on the column."""

    @property
    def kind(self) -> Kind | None:
        """None to go by each value's JSON."""
        # A 128-bit result is a decimal only if one of its values needs that, so let each decide.
        kind = Kind.of(self.column)
        is_whole = Code.NUMBERS_AS_TEXT in self.codes or kind in (INTEGER, Kind("decimal"))
        return None if is_whole else kind


class Evaluation:
    def __init__(
        self,
        run: StepRun,
        sql: RowExpression,
        names: Sequence[str],
        write: Callable[[Group, Result], None],
    ) -> None:
        """`names` are those of a group's columns. `write` takes the results, part by part."""
        self._run, self._sql, self._names, self._write = run, sql, names, write
        [self._position] = distinct_names(["_position"], reserved=names)
        """A column that numbers the rows, until the result replaces it."""
        self._causes_left = CAUSES_LOOKED_UP

    async def compute(self, group: Group, *, may_test: bool = True) -> None:
        try:
            result = await self._query(group, self._sql.text)
        except (QueryTimeout, OutOfMemory, WorkerLost) as error:
            if isinstance(error, WorkerLost):  # raises if none can run, which is no message's fault
                await self._run.context.sandbox.query("select 1")
            await self._in_parts(group, PARTS_AFTER_COSTLY_FAILURE, _COSTLY[type(error)])
        except (QueryFailed, StepFailed) as error:
            if _WRONG_FOR_ANY_INPUT.match(error.detail):
                raise
            cause = error.detail.partition("\n")[0]
            may_test = may_test and len(group.rows) > 1
            if may_test and await self._fails_on_types(group, error):
                self._run.set_aside(group.rows, cause)
            elif not (may_test and await self._without_failing_rows(group)):
                await self._in_parts(group, 2, cause)
        else:
            await self._accept(group, result)

    async def _in_parts(self, group: Group, count: int, cause: str) -> None:
        """Narrows a failure down to the messages that have it alone."""
        if len(group.rows) == 1:
            self._run.set_aside(group.rows, cause)
            return
        for part in group.parts(count):
            await self.compute(part, may_test=False)

    async def _accept(self, group: Group, result: Result) -> None:
        """One value can turn the whole column to text, or be lost among its nulls."""
        if Code.VALUES_LOST in result.codes:
            if not await self._without_lost_values(group, result.column):
                await self._in_parts(group, 2, _OUTSIDE_THE_CALENDAR)
            return
        parts = [group]
        if result.codes & _TIMES_AS_TEXT:
            is_nested = result.column.type != pa.string()
            parts = group.parts(2) if is_nested else group.split(needs_text(result.column))
        if len(parts) == 1:
            await offload(len(group.rows), self._write, group, result)
            return
        for part in parts:
            await self.compute(part, may_test=False)

    async def _fails_on_types(self, group: Group, error: Exception) -> bool:
        """DuckDB also reports some bad values, such as a JSON path, as binder errors."""
        if not (isinstance(error, QueryFailed) and error.is_binder_error):
            return False
        never = f"case when {self._position} < 0 then (\n{self._sql.text}\n) is null end"
        return await self._test(group, never) is None

    async def _without_failing_rows(self, group: Group) -> bool:
        """Finds all of them with one query. False if that cannot tell them from the others."""
        fails = await self._test(group, self._sql.failure_test()) or []
        failing = [at for at, each in enumerate(fails) if each]
        alone, self._causes_left = self._causes_left, max(self._causes_left - len(failing), 0)
        for position in failing[:alone]:
            await self.compute(group.take([position]))
        self._run.set_aside([group.rows[at] for at in failing[alone:]], _FAILS_ON_ITS_VALUES)
        return await self._compute_others(group, failing)

    async def _without_lost_values(self, group: Group, column: pa.ChunkedArray) -> bool:
        """Those that are null in `column` but not in SQL. False if that finds none."""
        has_value = await self._test(group, f"(\n{self._sql.text}\n) is not null") or []
        pairs = enumerate(zip(has_value, column.is_null().to_pylist(), strict=False))
        lost = [at for at, (had_value, is_null) in pairs if had_value and is_null]
        self._run.set_aside([group.rows[at] for at in lost], _OUTSIDE_THE_CALENDAR)
        return await self._compute_others(group, lost)

    async def _compute_others(self, group: Group, done: Sequence[int]) -> bool:
        """False, and does nothing, if none is done."""
        if done and (others := sorted(set(range(len(group.rows))).difference(done))):
            await self.compute(group.take(others), may_test=False)
        return bool(done)

    async def _test(self, group: Group, condition: str) -> list[bool | None] | None:
        """None if the condition fails, and empty if the sandbox could not finish it."""
        try:
            truths: list[bool | None] = (await self._query(group, condition)).column.to_pylist()
        except (QueryTimeout, OutOfMemory, WorkerLost):
            return []
        except (QueryFailed, StepFailed):
            return None
        return truths

    async def _query(self, group: Group, expression: str) -> Result:
        target, context = self._position, self._run.context_for(*group.kinds)
        table = pa.table([*group.columns, pa.arange(0, len(group.rows))], [*self._names, target])
        # Unvalidated, as a test may pass an expression's length limit.
        step = Derive.model_construct(op="derive", column=target, expression=expression)
        try:
            rows = await derive_column(StepRows(table), step, context)
        except WorkerLost:  # once may be chance, such as the system's killing it
            rows = await derive_column(StepRows(table), step, context)
        column, codes = rows.table[target], {notice.code for notice in rows.notices}
        return Result(column.cast(pa.json_()) if Code.NUMBERS_AS_TEXT in codes else column, codes)
