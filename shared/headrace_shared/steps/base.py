"""What all steps share: the rows that they pass on, their context, and their errors."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar, TypeVarTuple

import pyarrow as pa

from headrace_shared.core.notices import Code, Notice, first_failure
from headrace_shared.core.settings import MB
from headrace_shared.models.results import ColumnType
from headrace_shared.models.runs import StepCount
from headrace_shared.rows import arrow_type, as_text
from headrace_shared.rows.conditions import TypeMismatch
from headrace_shared.sandbox import Sandbox, SandboxError
from headrace_shared.sql.analysis.column_uses import ColumnUse, notices_after_uses
from headrace_shared.sql.binding.statements import Value

_COLUMNS_LISTED = 50
_CHARACTERS_QUOTED = 100
_MAX_INLINE_SIZE = 100  # smaller work takes less time than handing it to a thread

T = TypeVar("T")
Args = TypeVarTuple("Args")


class StepFailed(Exception):
    """Fails the run. `code` is stable, and `detail` is for the author of the source."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


@dataclass(frozen=True)
class StepContext:
    """The run's values, sandbox and limits."""

    values: Mapping[str, Value]
    sandbox: Sandbox
    timeout_seconds: float
    max_bytes: int
    time_zone: str | None = None
    """None if the run names no zone. Steps then use UTC."""

    def check_size(self, nbytes: int) -> None:
        """Call this before building a column whose size depends on the step's definition."""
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
    """The rows so far, with the row counts and notices of the steps applied."""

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
        """From now on, the notices on these columns apply to the whole result."""
        return self._mark_used(columns, ColumnUse(is_read=True))

    def mark_compared(self, columns: Iterable[str], *, by_order: bool) -> "StepRows":
        use = ColumnUse(is_read=True, is_compared=True, is_ordered=by_order)
        return self._mark_used(columns, use)

    def _mark_used(self, columns: Iterable[str], use: ColumnUse) -> "StepRows":
        uses = {name: replace(use, returned_as=(name,)) for name in columns}
        return replace(self, notices=raise_on_failure(notices_after_uses(self.notices, uses)))

    def without_notices(self, columns: Collection[str], codes: Iterable[Code] = Code) -> "StepRows":
        """Drops the notices with these codes on these columns."""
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
        """If the columns are unknown because there are no rows, assumes that these exist."""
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


def raise_on_failure(notices: list[Notice]) -> list[Notice]:
    if failure := first_failure(notices):
        raise StepFailed(failure.code.value, failure.text)
    return notices


@contextmanager
def failing_at(field: str) -> Iterator[None]:
    """Prefixes errors with the part of the source that failed, such as `normalise[2]`."""
    try:
        yield
    except (StepFailed, SandboxError) as error:
        raise StepFailed(error.code, f"{field}: {error.detail}") from None
    except TypeMismatch as error:
        raise StepFailed("type_mismatch", f"{field}: {error}") from None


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
    """Its type then means little: SQLite, for one, reports such a column as text."""
    return bool(column.null_count == len(column))


def quoted(values: pa.ChunkedArray) -> str:
    """The first value, for a message. Quoted text is masked in the stored record."""
    text: str = as_text(values.slice(0, 1))[0].as_py()
    if len(text) > _CHARACTERS_QUOTED:
        text = text[:_CHARACTERS_QUOTED] + "…"
    return f"'{text}'"


async def offload(size: int, work: Callable[[*Args], T], *args: *Args) -> T:
    """Calls `work` in a thread, unless `size` (in rows or characters) is small."""
    return work(*args) if size <= _MAX_INLINE_SIZE else await asyncio.to_thread(work, *args)
