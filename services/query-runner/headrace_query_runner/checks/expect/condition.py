"""A check's `expect`, evaluated like a last `derive` step of its source."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.query.parameters import bind
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.steps.time_zones import ValuesIn, time_zone_of_steps
from headrace_shared.core.notices import Notice
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.runs import RunRequest
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Derive
from headrace_shared.rows import distinct_names, type_name
from headrace_shared.sandbox import QueryFailed, Sandbox
from headrace_shared.sql.analysis.conditions import HAS_AGGREGATE, columns_read
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.placeholders import bind_sql
from headrace_shared.steps.base import (
    StepContext,
    StepFailed,
    StepRows,
    failing_at,
    is_all_null,
)
from headrace_shared.steps.normalise.derive import derive


@dataclass(frozen=True)
class Evaluated:
    failing: pa.Table
    """The rows for which the condition is false or null."""
    columns_read: list[str]
    notices: list[Notice]
    """The source's, as they apply once the condition has read its columns."""


@dataclass(frozen=True)
class Condition:
    sql: str
    source: Source
    values_in: ValuesIn

    @classmethod
    def of(cls, check: ResolvedCheck, request: RunRequest, now: datetime) -> Self | None:
        """None if the check has no `expect`. Raises `Invalid` if a placeholder has no value."""
        if (sql := check.check.expect) is None:
            return None
        [resolved] = check.sources.values()
        source = resolved.source
        given = {name: each for name, each in request.values.items() if name in source.parameters}
        values_in = cache(partial(bind, source, given, resolved.variables, now=now))
        bind_sql(sql, values_in(request.time_zone or "UTC"), DUCKDB, "expect")
        return cls(sql, source, values_in)

    async def evaluate(
        self, child: LiveRun, sandbox: Sandbox, *, timeout_seconds: float, max_bytes: int
    ) -> Evaluated:
        """`child` is the source's run, which has rows. Raises `StepFailed`."""
        assert child.table is not None
        names = child.table.column_names
        [result] = distinct_names(["expect"], reserved=names)
        step = Derive(op="derive", column=result, expression=self.sql)
        zone, zone_notices = await asyncio.to_thread(self._time_zone, step, child)
        context = StepContext(
            self.values_in(zone or "UTC"), sandbox, timeout_seconds, max_bytes, zone
        )
        rows = StepRows(child.table, notices=[*child.notices, *zone_notices])
        with failing_at("expect"):
            rows = await _derived(rows, step, context)
            fails = _is_not_true(rows.table[result])
        return Evaluated(
            failing=await asyncio.to_thread(child.table.filter, fails),
            columns_read=await asyncio.to_thread(columns_read, self.sql, names),
            notices=list(rows.notices),
        )

    def _time_zone(self, step: Derive, child: LiveRun) -> tuple[str | None, list[Notice]]:
        """The zone of the source's own steps, and a notice if the condition lacks one."""
        zones = child.input_time_zones
        # A join records UTC if its inputs' connections name different zones.
        chosen = (
            "local" if len(zones) > 1 and any(zones.values()) else child.record.request.time_zone
        )
        only_step = {"normalise": [step], "filters": [], "summarise": None, "inputs": None}
        record = child.record.model_copy(update={"fetched_columns": child.record.columns})
        source = self.source.model_copy(update=only_step)
        return time_zone_of_steps(chosen, source, [], self.values_in, record)


async def _derived(rows: StepRows, step: Derive, context: StepContext) -> StepRows:
    try:
        return await derive(rows, step, context)
    except QueryFailed as error:
        # An aggregate that the parser does not know. DuckDB blames the column of row numbers.
        if error.is_binder_error and 'column "_row' in error.detail and "GROUP BY" in error.detail:
            raise StepFailed(error.code, HAS_AGGREGATE) from None
        raise


def _is_not_true(results: pa.ChunkedArray) -> pa.ChunkedArray:
    if results.type == pa.bool_():
        return pc.invert(results.fill_null(False))
    if is_all_null(results):
        return results.is_null()
    raise StepFailed(
        "type_mismatch",
        f"The condition must be true or false, but its type is {type_name(results.type)}. "
        "Compare it with something, as in `orders >= 50`.",
    )
