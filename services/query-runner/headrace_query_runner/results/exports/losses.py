"""The values that a format cannot hold. An export that has any is not complete."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.notices import Code, Notice
from headrace_shared.rows import type_name
from headrace_shared.rows.infinity import has_infinity


@dataclass(frozen=True)
class Loss:
    text: str
    """The cause and the cure. It is sent as a header too, so it is ASCII and names no column."""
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
