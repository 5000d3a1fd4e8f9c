"""The steps that change which fields a message has. They read no value."""

from collections.abc import Sequence

from headrace_ingest_writer.steps import paths
from headrace_ingest_writer.steps.groups import StepRun
from headrace_ingest_writer.steps.kinds import Kind
from headrace_ingest_writer.steps.rows import CannotTake, Row, set_kind
from headrace_shared.models.sources.steps import Drop, Rename, Select
from headrace_shared.steps.pipeline_rules import is_within


def rearrange(run: StepRun, rows: Sequence[Row], step: Rename | Select | Drop) -> None:
    if isinstance(step, Select):
        for row in rows:
            _select(row, step.columns)
    elif isinstance(step, Drop):
        for path in step.columns:
            for row in rows:
                paths.remove(row.members, path)
                row.forget_unchanged(path)
    elif step.to != step.column:
        _rename_in_all(run, rows, step)


def _select(row: Row, chosen: Sequence[str]) -> None:
    row.members = paths.only(row.members, chosen)
    if names := row.details.unchanged:
        kept = [name for name in names if any(is_within(name, path) for path in chosen)]
        kept += [path for path in chosen if any(is_within(path, name) for name in names)]
        row.details.unchanged = list(dict.fromkeys(kept))


def _rename_in_all(run: StepRun, rows: Sequence[Row], step: Rename) -> None:
    by_kind: dict[Kind | None, list[Row]] = {}
    for row in rows:
        try:
            by_kind.setdefault(_rename(row, step.column, step.to), []).append(row)
        except CannotTake as cause:
            run.set_aside([row], str(cause))
    for kind, renamed in by_kind.items():
        set_kind(renamed, step.to, kind)


def _rename(row: Row, old: str, new: str) -> Kind | None:
    """Gives the field's type. A message without the field stays as it is."""
    names = row.details.unchanged
    moved = [new + name.removeprefix(old) for name in names if is_within(name, old)]
    if any(is_within(old, name) for name in names):
        moved = [new]
    cell, kind = (paths.find(row.members, old), None) if moved else row.read(old)
    if cell is None and not moved:
        return row.kinds.get(new) if paths.find(row.members, new) is not None else kind
    paths.remove(row.members, old)
    row.forget_unchanged(old)
    if paths.find(row.members, new) is not None or (names and row.left_out(new)):
        raise CannotTake(f"it already has a field '{new}'. Choose another name, or drop it first")
    if cell is not None:
        paths.put(row.members, new, cell)
    if moved:
        row.details.unchanged = [*row.details.unchanged, *moved]
    return kind
