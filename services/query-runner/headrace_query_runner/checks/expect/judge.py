"""The verdict and the rows of a check with `expect`, once its source has run."""

import asyncio

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.checks.expect.condition import Condition
from headrace_query_runner.checks.history.entries import FailingRows
from headrace_query_runner.checks.history.history import History
from headrace_query_runner.checks.history.run_history import CHANGE, CHANGES, RunHistory
from headrace_query_runner.checks.unverifiable_keys import (
    HOSTS_LEFT_OUT,
    UnverifiableKeys,
    unverifiable_keys_of,
)
from headrace_query_runner.runs import source_runs
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.notices import Code, Notice, reasons_of
from headrace_shared.core.settings import MB
from headrace_shared.models.checks.compare import Comparison, Verdict
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.sources.steps import Sort
from headrace_shared.rows import distinct_names
from headrace_shared.sandbox import Sandbox
from headrace_shared.steps.base import StepRows
from headrace_shared.steps.normalise.order import sort


class ExpectJudge:
    def __init__(self, settings: QueryRunnerSettings, sandbox: Sandbox, history: History) -> None:
        self._settings = settings
        self._sandbox = sandbox
        self._history = history

    async def judge(
        self, resolved: ResolvedCheck, condition: Condition, child: LiveRun, run: LiveRun
    ) -> pa.Table:
        """Records the run's `comparison`, and returns the failing rows. Raises `StepFailed`."""
        [(name, source)] = resolved.sources.items()
        run.update_progress(stage="comparing")
        evaluated = await condition.evaluate(
            child,
            self._sandbox,
            timeout_seconds=self._settings.compare_timeout_seconds,
            max_bytes=self._settings.result_memory_mb * MB // 2,
        )
        failing, read, notices = evaluated.failing, evaluated.columns_read, evaluated.notices
        # Any row of an incomplete run may be a partial total, so none is judged.
        is_complete = not await unverifiable_keys_of(
            source, child.record, notices, [], self._sandbox
        )
        if not (is_complete or reasons_of(notices)):
            notices.append(HOSTS_LEFT_OUT)
        source_runs.set_notices(run, {name: notices})

        row_count = child.record.row_count
        has_too_few = is_complete and row_count < resolved.check.fewest_rows
        if has_too_few:
            run.add_notices(_too_few_rows(row_count, resolved.check.fewest_rows))
        differing = failing.num_rows if is_complete else 0
        keys = [column for column in failing.column_names if column not in read]
        verdict: Verdict = "mismatch" if differing or has_too_few else "match"
        comparison = Comparison(
            verdict=verdict if is_complete else "inconclusive",
            matched=row_count - failing.num_rows,
            different=differing,
            missing=int(has_too_few),
            unknown=failing.num_rows - differing,
            duplicate_keys=0,
            keys=keys,
            columns=read,
            method="rows",
            rows_fetched=child.count_rows(),
        )

        [count_column] = distinct_names(["_rows"], reserved=[*failing.column_names, CHANGE])
        unverifiable = {} if is_complete else {name: UnverifiableKeys()}
        layout = FailingRows(keys, [*read, count_column])
        history = await self._history.open(run, resolved, unverifiable, layout)
        shortfall = {count_column: [row_count] if has_too_few else []}
        rows = await asyncio.to_thread(_labelled, history, failing, differing, keys, shortfall)
        run.update_record(comparison=await history.finish(comparison))
        return rows


def _too_few_rows(count: int, fewest: int) -> Notice:
    return Notice(
        Code.TOO_FEW_ROWS,
        f"The source gave {count:,} row{'' if count == 1 else 's'}, and `min_rows` is {fewest:,}. "
        "If that is not a failure, lower `min_rows`.",
    )


def _labelled(
    history: RunHistory,
    failing: pa.Table,
    differing: int,
    keys: list[str],
    shortfall: dict[str, list[int]],
) -> pa.Table:
    """The failing rows with `change`, in order. Only the first `differing` are certain.

    Too few rows is a difference too. The history gets it as one more row, which holds nothing but
    the number of rows, in a column that is null in the others.
    """
    counts = pa.table(shortfall, pa.schema(dict.fromkeys(shortfall, pa.int64())))
    differences = pa.concat_tables([failing.slice(0, differing), counts], promote_options="default")
    labelled = history.label(differences).slice(0, differing).drop_columns(counts.column_names)
    unknown = failing.slice(differing).rename_columns(labelled.column_names[:-1])
    rows = pa.concat_tables([labelled, unknown], promote_options="default")
    positions = {name: at for at, name in enumerate(failing.column_names)}
    if by_key := [rows.column_names[positions[key]] for key in keys]:
        rows = sort(StepRows(rows), Sort.model_construct(op="sort", columns=by_key)).table
    return rows.take(pc.sort_indices(pc.index_in(rows[CHANGE], pa.array(CHANGES))))
