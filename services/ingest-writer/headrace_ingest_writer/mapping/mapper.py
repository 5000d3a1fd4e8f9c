"""Applies a pipeline's mapping to a list of messages.

It works a column at a time, so that the loops run inside msgspec. A value stays JSON text until
its column converts it, so a decimal keeps its digits.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from msgspec import Raw

from headrace_ingest_writer.mapping import changes
from headrace_ingest_writer.mapping.columns import MappedColumn, plan_columns
from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.fields import Cells, Fields
from headrace_ingest_writer.mapping.metadata import NOT_KEPT
from headrace_ingest_writer.mapping.rows import OMITTED, Action, Mapped, MappedRows, RowProblem
from headrace_ingest_writer.mapping.table import Table
from headrace_shared.kafka.decoding import NULL, explain, json_texts
from headrace_shared.kafka.formats import framing
from headrace_shared.kafka.formats.messages import NEEDS_REGISTRY
from headrace_shared.models.pipelines import Output
from headrace_shared.models.sources.steps import Rename, Step

CHUNK = 512  # fits the CPU cache, and limits how many messages an unusual value slows down


@dataclass
class _Findings:
    """For all messages, including those that will be left out."""

    values: list[list[Any]]
    problems: defaultdict[int, list[RowProblem]] = field(default_factory=lambda: defaultdict(list))
    skipped: set[int] = field(default_factory=set)


class Mapper:
    """The caller must first check the output against the table with `misfits`."""

    def __init__(
        self,
        output: Output,
        table: Table,
        *,
        reads_changes: bool = False,
        steps: Sequence[Step] = (),
    ) -> None:
        self.table = table
        self.mirrors = reads_changes and bool(table.key)
        """Whether change events keep the table equal to their source."""
        mappings = output.columns or []
        # A nested field can vanish from an event, and an omitted column would keep its old value.
        named = [each.name for each in mappings] + [s.to for s in steps if isinstance(s, Rename)]
        self._columns = list(plan_columns(mappings, table, named if self.mirrors else ()))
        self.columns = [column.target for column in self._columns]
        self.watched = {c.name for c in self.columns if output.columns or not c.has_default}
        """The columns that are expected to get a value."""
        self.metadata = sorted({column.metadata for column in self._columns if column.metadata})
        """The fields such as `_key` that it reads, for which it needs each message's details."""
        paths = {column.path for column in self._columns}
        self._paths = paths | {None} if steps else paths  # a step may read any field
        self._takes_deletes = self.mirrors or changes.shows_operation(paths, steps)
        self._keeps_unchanged = self.mirrors and table.keeps_omitted_values
        self._needed_in_full = {
            column.path
            for column in self._columns
            if not self._keeps_unchanged or column.is_key or column.path is None
        }
        found = {path for path in paths if path is not None}.union(self.metadata)
        found |= {changes.OPERATION} if reads_changes else set()
        refuses_others = output.on_extra_fields == "error" and None not in paths
        self._fields = Fields(found, refuse_others=refuses_others)

    def map(self, messages: Sequence[bytes], details: Sequence[MessageDetails] = ()) -> Mapped:
        found = _Findings([[] for _ in self._columns])
        for first in range(0, len(messages), CHUNK):
            part = slice(first, first + CHUNK)
            self._read_chunk(found, first, messages[part], details[part])
        filtered = {row for row, each in enumerate(details) if each.is_filtered}
        skipped = found.skipped - filtered
        refused = sorted(found.problems.keys() - skipped - filtered)
        values = found.values
        kept: Sequence[int] = range(len(messages))
        if left_out := {*refused, *skipped, *filtered}:
            is_kept = [row not in left_out for row in kept]
            kept = list(compress(kept, is_kept))
            values = [list(compress(each, is_kept)) for each in values]
        actions = self._actions([details[row] for row in kept]) if self.mirrors and details else {}
        rows = MappedRows(self.table, self.columns, values, len(kept), actions)
        return Mapped(rows, {row: found.problems[row] for row in refused}, skipped, filtered)

    def may_have_lost_a_null(self, event: MessageDetails) -> bool:
        """Kafka Connect's converters write a column's default in place of null."""
        return not event.deletes and any(changes.reads(self._paths, n) for n in event.doubtful)

    def _read_chunk(
        self,
        found: _Findings,
        first: int,
        messages: Sequence[bytes],
        details: Sequence[MessageDetails],
    ) -> None:
        texts = json_texts(messages)
        fields, errors = self._fields.find(texts)
        partial = {
            row: each
            for row, each in enumerate(details if self.mirrors else ())
            if each.deletes or each.unchanged
        }
        for column, values in zip(self._columns, found.values, strict=True):
            cells = column.cells(fields, details) if column.path else list(map(Raw, texts))
            read, reasons = column.converter.convert_column(cells)
            omitted = _omitted(column, cells, partial)
            for row in omitted:
                read[row] = OMITTED
            values += read
            if column.when_missing != "null" and (missing := _missing(cells) - omitted):
                if column.when_missing == "skip_row":
                    found.skipped.update(first + row for row in missing)
                else:
                    reason = f"the field '{column.path}' is missing or null"
                    reasons |= dict.fromkeys(missing, reason)
            for row in reasons.keys() - omitted:
                problem = RowProblem(reasons[row], first + row, column.target.name)
                found.problems[first + row].append(problem)
        unreadable = {row: _why_unreadable(messages[row], error) for row, error in errors.items()}
        # These come before `skip_row`, since their fields only seem to be missing.
        for row, reason in (unreadable | self._unwritable(fields, details)).items():
            found.problems[first + row] = [RowProblem(reason, first + row)]
            found.skipped.discard(first + row)

    def _unwritable(
        self, fields: dict[str, Cells], details: Sequence[MessageDetails]
    ) -> dict[int, str]:
        reasons = {}
        for row, each in enumerate(details):
            if each.problem:
                reasons[row] = each.problem
            elif each.deletes and not self._takes_deletes:
                reasons[row] = changes.DELETE_UNMARKED
            elif each.unchanged and (why := self._why_incomplete(each)):
                reasons[row] = why
            elif each.headers is None and (
                lost := [name for name in self.metadata if fields[name][row] is NULL]
            ):
                reasons[row] = NOT_KEPT.format(lost[0])
        return reasons

    def _why_incomplete(self, event: MessageDetails) -> str | None:
        needs_only_key = self.mirrors and event.deletes
        key = [column.path for column in self._columns if column.is_key]
        needed = key if needs_only_key else self._needed_in_full
        return changes.why_unwritable(event.unchanged, needed)

    def _actions(self, events: Sequence[MessageDetails]) -> dict[int, Action]:
        actions: dict[int, Action] = {}
        for row, event in enumerate(events):
            if event.deletes:
                actions[row] = "delete"
            elif event.unchanged and any(_is_unchanged(each, event) for each in self._columns):
                is_move = row > 0 and changes.is_one_key_change(events[row - 1], event)
                actions[row] = "move" if is_move else "update"
        return actions


def _omitted(column: MappedColumn, cells: Cells, partial: dict[int, MessageDetails]) -> set[int]:
    """`partial` has the change events that lack some of their row."""
    absent = set[int]()
    if column.takes_default:
        absent = {row for row, cell in enumerate(cells) if cell is NULL}
    if column.is_key:  # only a new row can take its key from a default
        return absent - partial.keys()
    return absent | {row for row, e in partial.items() if e.deletes or _is_unchanged(column, e)}


def _is_unchanged(column: MappedColumn, event: MessageDetails) -> bool:
    return any(changes.is_inside(column.path, name) for name in event.unchanged)


def _why_unreadable(message: bytes, error: Exception) -> str:
    """A plain JSON topic bypasses the decoder, which would say this."""
    return NEEDS_REGISTRY if framing.prefix_id(message) else explain(message, error)


def _missing(cells: Cells) -> set[int]:
    return {row for row, cell in enumerate(cells) if cell == NULL} if NULL in cells else set()
