"""A run's combined rows on their way through normalise, the filters and summarise."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import pyarrow as pa

from headrace_query_runner.query.statements import Value
from headrace_shared.core.notices import Code, Notice, first_failure
from headrace_shared.core.settings import MB
from headrace_shared.models.results import ColumnType
from headrace_shared.models.runs import StepCount
from headrace_shared.rows import arrow_type, as_text
from headrace_shared.rows.conditions import TypeMismatch
from headrace_shared.sandbox import Sandbox, SandboxError
from headrace_shared.sql.analysis.column_uses import ColumnUse, notices_after_uses

_COLUMNS_LISTED = 50
_CHARACTERS_QUOTED = 100
_ROWS_DONE_IN_PLACE = 100  # fewer take less time than a thread needs to start on them

T = TypeVar("T")


class StepFailed(Exception):
    """Fails the run. `code` is stable, and `detail` is for the author of the source."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


@dataclass(frozen=True)
class StepContext:
    """What a run lends its steps."""

    values: Mapping[str, Value]
    sandbox: Sandbox
    timeout_seconds: float
    max_bytes: int
    time_zone: str | None = None
    """None where the run names none. Steps are then in UTC."""

    def check_room(self, nbytes: int) -> None:
        """Call it before making a column whose size the step's own text decides."""
        if nbytes > self.max_bytes:
            raise self.too_large()

    def too_large(self) -> StepFailed:
        return StepFailed(
            "too_large",
            f"Its values would need more than the {self.max_bytes // MB:,} MB that this run may "
            "use. Read fewer rows, or make shorter values.",
        )


@dataclass(frozen=True)
class StepRows:
    """The rows so far, with the account of what was done to them."""

    table: pa.Table
    steps: Sequence[StepCount] = ()
    notices: Sequence[Notice] = ()
    rows_excluded: int = 0

    def after(self, step: str, table: pa.Table, values_nulled: int | None = None) -> "StepRows":
        count = StepCount(
            step=step,
            rows_in=self.table.num_rows,
            rows_out=table.num_rows,
            values_nulled=values_nulled,
        )
        return replace(self, table=table, steps=[*self.steps, count])

    def with_notices(self, *notices: Notice) -> "StepRows":
        return replace(self, notices=[*self.notices, *notices])

    def mark_read(self, columns: Iterable[str]) -> "StepRows":
        """Whatever is wrong with these columns now bears on the whole answer."""
        return self._using(columns, ColumnUse(is_read=True))

    def mark_compared(self, columns: Iterable[str], *, by_order: bool) -> "StepRows":
        return self._using(columns, ColumnUse(is_read=True, is_compared=True, is_ordered=by_order))

    def _using(self, columns: Iterable[str], use: ColumnUse) -> "StepRows":
        uses = {name: replace(use, returned_as=(name,)) for name in columns}
        return replace(self, notices=unless_failed(notices_after_uses(self.notices, uses)))

    def without_notices(self, columns: Collection[str], codes: Iterable[Code] = Code) -> "StepRows":
        """Without the notices on columns that are gone, or that a step has settled."""
        codes = set(codes)
        kept = [n for n in self.notices if not (n.column in columns and n.code in codes)]
        return replace(self, notices=kept)

    def has_numbers_as_text(self, column: str) -> bool:
        codes = {notice.code for notice in self.notices if notice.column == column}
        is_text = self.table.field(column).type == pa.string()
        return is_text and Code.NUMBERS_AS_TEXT in codes and Code.KEPT_AS_TEXT not in codes

    @property
    def has_unknown_columns(self) -> bool:
        return any(notice.code == Code.COLUMNS_UNKNOWN for notice in self.notices)

    def assume_columns(self, columns: Iterable[str], kind: ColumnType = "text") -> "StepRows":
        """With no rows to tell which columns there are, any that a step names is one."""
        if not self.has_unknown_columns:
            return self
        names = {name.lower(): name for name in columns}
        own = {
            f.name: f.type for f in self.table.schema if names.get(f.name.lower(), f.name) == f.name
        }
        assumed = {name: arrow_type(kind) for name in names.values() if name not in own}
        return replace(self, table=pa.schema(own | assumed).empty_table())

    def with_known_columns(self) -> "StepRows":
        return replace(self, notices=[n for n in self.notices if n.code != Code.COLUMNS_UNKNOWN])


def unless_failed(notices: list[Notice]) -> list[Notice]:
    if failure := first_failure(notices):
        raise StepFailed(failure.code.value, failure.text)
    return notices


@contextmanager
def failing_at(place: str) -> Iterator[None]:
    """Says which part of the source failed, as in `normalise[2]`."""
    try:
        yield
    except (StepFailed, SandboxError) as error:
        raise StepFailed(error.code, f"{place}: {error.detail}") from None
    except TypeMismatch as error:
        raise StepFailed("type_mismatch", f"{place}: {error}") from None


def column_of(table: pa.Table, name: str) -> pa.ChunkedArray:
    if table.schema.get_field_index(name) < 0:
        names = ", ".join(f"'{each}'" for each in table.column_names[:_COLUMNS_LISTED])
        more = table.num_columns - _COLUMNS_LISTED
        raise StepFailed(
            "unknown_column",
            f"There is no column '{name}'. The columns are {names}"
            + (f" and {more} more." if more > 0 else "."),
        )
    return table[name]


def is_all_null(column: pa.ChunkedArray) -> bool:
    """Then its type means little: SQLite's is text, for want of a value to go by."""
    return bool(column.null_count == len(column))


def quoted(values: pa.ChunkedArray) -> str:
    """The first of them, for a message. The quotes keep it out of the stored record."""
    text: str = as_text(values.slice(0, 1))[0].as_py()
    if len(text) > _CHARACTERS_QUOTED:
        text = text[:_CHARACTERS_QUOTED] + "…"
    return f"'{text}'"


async def in_thread_if_large(work: Callable[[], T], row_count: int) -> T:
    return work() if row_count <= _ROWS_DONE_IN_PLACE else await asyncio.to_thread(work)
