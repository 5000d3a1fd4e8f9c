"""Runs a source's step on messages, in groups whose values have the same types.

A step on a table chooses by whole columns: their types, their scales, whether all is null. Within
a group those choices are the ones that it would make for each message alone.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec
import pyarrow as pa
from msgspec import Raw

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.steps import paths
from headrace_ingest_writer.steps.kinds import INSTANT, Kind, kind_of, nulls, to_column
from headrace_ingest_writer.steps.rows import CannotTake, Row
from headrace_shared.kafka.decoding import NULL
from headrace_shared.steps.base import StepContext

# A limit for each message bounds a batch's memory, and does not depend on the other messages.
FREE_BYTES = 32 * 1024
MAX_GROWTH = 16

Read = tuple[Raw | None, Kind | None]
"""A field and its known type, as `Row.read` gives them."""
_Types = tuple[tuple[Kind | None, bool], ...]
"""Each field's type, and whether it is null."""
_RowTexts = tuple[Row, list[bytes]]


@dataclass(frozen=True)
class StepRun:
    name: str
    """Such as `normalise[2] (cast)`."""
    context: StepContext
    target: str | None = None
    """The field that the step gives a value."""

    def write(self, row: Row, cell: Raw | None) -> None:
        assert self.target
        if cell is not None and len(cell) > FREE_BYTES and len(cell) > MAX_GROWTH * row.nbytes:
            cause = f"'{self.target}' would be over {MAX_GROWTH} times the size of its message"
            self.set_aside([row], cause)
        else:
            paths.put(row.members, self.target, NULL if cell is None else cell)

    def set_aside(self, rows: Sequence[Row], cause: str) -> None:
        """A mirror's delete needs only its key, so it just loses the value."""
        problem = f"{self.name} cannot take the message: {cause.removesuffix('.')}"
        for row in rows:
            if row.is_partial and self.target:
                self.write(row, None)
            else:
                row.details.problem = problem

    def context_for(self, *kinds: Kind | None) -> StepContext:
        """For a step that converts values of these types to or from local time, if need be."""
        if self.context.time_zone != "local":
            return self.context
        if INSTANT in kinds:
            raise NeedsAction(
                "step_invalid",
                f"{self.name} needs one time zone, and each of the source's hosts keeps its own. "
                "Name a `time_zone` in the input, or move the step into the source's query.",
            )
        return replace(self.context, time_zone=None)


@dataclass(frozen=True)
class Group:
    rows: Sequence[Row]
    kinds: Sequence[Kind | None]
    """For each field that the step reads. None for a null whose type is unknown."""
    columns: Sequence[pa.ChunkedArray]
    """Each is either all null, or has no null."""

    def take(self, positions: Sequence[int]) -> "Group":
        indexes = pa.array(positions, pa.int64())
        columns = [each.take(indexes) for each in self.columns]
        return Group([self.rows[at] for at in positions], self.kinds, columns)

    def split(self, keys: Iterable[Hashable]) -> list["Group"]:
        positions = defaultdict(list)
        for position, key in enumerate(keys):
            positions[key].append(position)
        return [self] if len(positions) == 1 else list(map(self.take, positions.values()))

    def parts(self, count: int) -> list["Group"]:
        return self.split(at * count // len(self.rows) for at in range(len(self.rows)))


def grouped(
    run: StepRun, rows: Sequence[Row], read: Callable[[Row], Sequence[Read]]
) -> list[Group]:
    """Rows whose fields cannot be read are set aside."""
    groups = defaultdict[_Types, list[_RowTexts]](list)
    for row in rows:
        try:
            found = read(row)
        except CannotTake as cause:
            run.set_aside([row], str(cause))
            continue
        texts, types = [], []
        for cell, known in found:
            text = b"null" if cell is None else bytes(cell)
            texts.append(text)
            types.append((known, True) if text == b"null" else (kind_of(text, known), False))
        groups[tuple(types)].append((row, texts))
    return [each for types, members in groups.items() for each in _as_arrow(run, types, members)]


def _as_arrow(run: StepRun, types: _Types, members: Sequence[_RowTexts]) -> list[Group]:
    rows = [row for row, _ in members]
    try:
        columns = [
            to_column([texts[at] for _, texts in members], kind)
            if kind and not is_null
            else nulls(len(rows), kind)
            for at, (kind, is_null) in enumerate(types)
        ]
    except (ValueError, msgspec.DecodeError):
        if middle := len(rows) // 2:
            return _as_arrow(run, types, members[:middle]) + _as_arrow(run, types, members[middle:])
        run.set_aside(rows, "a field is not valid text, or is not of its column's type")
        return []
    return [Group(rows, [kind for kind, _ in types], columns)]
