"""A field from a SQL expression, computed in the sandbox."""

from collections.abc import Sequence

import pyarrow as pa

from headrace_ingest_writer.steps.evaluation import Evaluation, Result
from headrace_ingest_writer.steps.groups import Group, Read, StepRun, grouped
from headrace_ingest_writer.steps.kinds import JSON, to_cells
from headrace_ingest_writer.steps.rows import CannotTake, Row, set_kind
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.sources.steps import Derive
from headrace_shared.rows import as_text
from headrace_shared.sandbox.protocol import LEAST_DECIMAL_DIGITS
from headrace_shared.sql.analysis.expressions import RowExpression
from headrace_shared.steps.base import is_all_null, offload
from headrace_shared.steps.pipeline_rules import is_within


async def derive(run: StepRun, rows: Sequence[Row], step: Derive, sql: RowExpression) -> None:
    await _Derivation(run, step, sql).apply(rows)


class _Derivation:
    def __init__(self, run: StepRun, step: Derive, sql: RowExpression) -> None:
        self._run, self._step, self._sql = run, step, sql
        self._spellings: dict[str, list[str]] = {}
        for name in sorted(sql.fields()):
            self._spellings.setdefault(name.lower(), []).append(name)
        self._objects = {name.lower() for name in sql.objects()}

    async def apply(self, rows: Sequence[Row]) -> None:
        names = [spellings[0] for spellings in self._spellings.values()]
        evaluation = Evaluation(self._run, self._sql, names, self._write)
        for group in await offload(len(rows), self._groups, rows):
            await evaluation.compute(group)

    def _groups(self, rows: Sequence[Row]) -> list[Group]:
        groups = []
        for group in grouped(self._run, rows, self._read):
            lacks_values = any(map(is_all_null, group.columns))
            for part in group.split(lacks_values and row.is_partial for row in group.rows):
                if lacks_values and part.rows[0].is_partial:
                    # A value made from what a delete lacks could name the wrong row.
                    for row in part.rows:
                        self._run.write(row, None)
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

    def _write(self, group: Group, result: Result) -> None:
        path, nulled = self._step.column, []
        for row, cell in zip(group.rows, to_cells(result.column), strict=True):
            if cell is None:
                nulled.append(row)
            self._run.write(row, cell)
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
