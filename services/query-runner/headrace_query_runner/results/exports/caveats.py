"""What an export says about its own completeness, since a file is read without its run's record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.notices import Code, IncompleteReason, Notice, reasons_of
from headrace_shared.models.runs import RunRecord
from headrace_shared.rows import type_name
from headrace_shared.rows.infinity import has_infinity


@dataclass(frozen=True)
class Caveats:
    complete: bool = True
    incomplete_reasons: tuple[IncompleteReason, ...] = ()
    warnings: tuple[str, ...] = ()
    rows_omitted: int = 0
    """The run's rows that `offset` and `limit` left out."""

    @classmethod
    def of(cls, record: RunRecord, rows_sent: int) -> Self:
        missing = dict.fromkeys(host.host for host in record.hosts if host.outcome != "answered")
        return cls(
            record.complete,
            tuple(record.incomplete_reasons),
            (*record.warnings, *(f"Host '{host}' did not answer." for host in missing)),
            record.row_count - rows_sent,
        )

    def adding(self, notice: Notice) -> Self:
        reasons = tuple(dict.fromkeys([*self.incomplete_reasons, *reasons_of([notice])]))
        return replace(
            self,
            complete=self.complete and not reasons,
            incomplete_reasons=reasons,
            warnings=(*self.warnings, notice.text),
        )


@dataclass(frozen=True)
class Loss:
    """Values that a format cannot hold. An export that has any is not complete."""

    text: str
    """The cause and what to do. It is sent as a header too, so it is ASCII and names no column."""
    columns_in: Callable[[pa.Table], list[str]]

    def notice_for(self, table: pa.Table) -> Notice | None:
        names = ", ".join(f"'{name}'" for name in self.columns_in(table))
        return Notice(Code.VALUES_LOST, f"{self.text} Columns: {names}.") if names else None


def _with_infinite_dates(table: pa.Table) -> list[str]:
    columns = zip(table.column_names, table.columns, strict=True)
    return [name for name, column in columns if has_infinity(column)]


def _alone_with_null_and_empty(table: pa.Table) -> list[str]:
    if table.num_columns != 1 or type_name(table[0].type) not in ("text", "binary"):
        return []
    has_both = table[0].null_count and pc.min(pc.binary_length(table[0])).as_py() == 0
    return table.column_names if has_both else []


INFINITY_AS_NULL = Loss(
    "This format cannot hold infinite dates, so they are null. Use json, ndjson or csv.",
    _with_infinite_dates,
)
INFINITY_AS_TEXT = Loss(
    "A sheet cannot hold infinite dates, so they are text, which formulas do not take for dates. "
    "Use json, ndjson or csv.",
    _with_infinite_dates,
)
NULL_AS_EMPTY = Loss(
    "In a CSV file of one column, null and empty text look the same, and these rows have both. "
    "Select a second column, or use another format.",
    _alone_with_null_and_empty,
)
