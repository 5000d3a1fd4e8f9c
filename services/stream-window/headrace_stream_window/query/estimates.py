"""`estimate(x)` and `margin(x)` in window SQL.

They are DuckDB macros. A macro cannot name a column or take a `filter`, so each call is given its
row's sampling, and its filter, as named arguments.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Notice
from headrace_shared.sql.analysis.calls import Call, calls_of
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.sample_uses import ESTIMATORS, SampleUse, sample_uses
from headrace_stream_window.window.margins import key_variances, margins_of
from headrace_stream_window.window.weights import SAMPLING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_NAMED = re.compile(r"\b(estimate|margin)\b", re.IGNORECASE)
_ADDED = re.compile(rf", _row := (_weight|{SAMPLING})(, _if_none := 0)?")
_ADDED_FILTER = re.compile(rf"{_ADDED.pattern}, filtered := ")
_EXPLANATIONS = {
    rf'column "?(_weight|{SAMPLING})"? .*not found': (
        "`estimate` and `margin` work on the rows of `events`. Call them in the query that reads "
        "`events`, or pass its rows on with `select *`. A rollup's values are already weighted."
    ),
    rf'ambiguous reference to column name "(_weight|{SAMPLING})"': (
        "`estimate` and `margin` cannot tell which side of the join to weigh by. Estimate each "
        "side in a subquery, or name the side, as in `sum(a.amount * a._weight)`."
    ),
    "within the aggregate of a PIVOT": (
        "A `pivot` takes only plain aggregates. Call `estimate` and `margin` in a subquery with "
        "`group by`, and pivot that."
    ),
}
_MACROS = """
create temporary macro _number(x, filtered) as  -- the null's type makes true 1, as `sum` does
    case when filtered then x else null::tinyint end;
create temporary macro estimate(x, _row, _if_none := null, filtered := true) as
    coalesce(sum(_number(x, filtered) * _row), _if_none);
create temporary macro _margin_of(x, _row) as _margin(
    list({  -- in 8 bytes a row, so that several margins of a full window fit a query's memory
        key: (_row.key % (1::bigint << 32))::uinteger,
        term: try_cast(x * _row.weight * sqrt(1 - 1 / _row.keys_one_in) as float)
    }) filter (where _row.keys_one_in > 1 and x <> 0),
    sum(x * x * _row.weight * (_row.weight / _row.keys_one_in - 1)),
    count(*) filter (where _row.weight > _row.keys_one_in and x <> 0)
);
create temporary macro margin(x, _row, filtered := true) as
    _margin_of((_number(x, filtered) * 1)::double, _row);
"""


@dataclass(frozen=True)
class EstimatingSql:
    text: str
    has_calls: bool = False
    has_margins: bool = False
    """The table `events` then needs the column `SAMPLING`."""
    picks_rows: bool = False
    """Some call reads rows whose weights no longer hold, so no margin can be given."""

    @classmethod
    def of(cls, sql: ParsedSql) -> "EstimatingSql":
        """Parses the SQL, so call it outside the event loop."""
        calls = calls_of(sql, ESTIMATORS) if _NAMED.search(sql.text) else []
        text = sql.text
        for start, end, added in sorted(_edits(calls), reverse=True):
            text = text[:start] + added + text[end:]
        has_margins = any(call.name == "margin" for call in calls)
        picks_rows = has_margins and SampleUse.ESTIMATE_OF_PICKED_ROWS in sample_uses(sql)
        return cls(text, bool(calls), has_margins, picks_rows)

    def as_written(self, table: pa.Table) -> pa.Table:
        """The result without any trace of the added arguments."""
        if self.has_margins and SAMPLING in table.schema.names:
            table = table.drop_columns(SAMPLING)
        names = [_without_added(name) for name in table.schema.names]
        return table.rename_columns(names) if self.has_calls else table

    def explained(self, error: str) -> str:
        for pattern, explanation in _EXPLANATIONS.items():
            if self.has_calls and re.search(pattern, error, re.IGNORECASE):
                return explanation
        return _without_added(error)


def define_functions(
    connection: "DuckDBPyConnection", *, is_sampled: bool, are_margins_known: bool
) -> Sequence[Notice]:
    """Runs in the sandbox's worker."""
    connection.create_function(  # type: ignore[call-overload]
        "_margin",
        partial(_margins, is_sampled, are_margins_known),
        ["struct(key uinteger, term float)[]", "double", "bigint"],
        "double",
        type="arrow",
        null_handling="special",
    )
    connection.execute(_MACROS)
    return ()


def _without_added(text: str) -> str:
    return _ADDED.sub("", _ADDED_FILTER.sub(") FILTER (WHERE ", text))


def _edits(calls: Sequence[Call]) -> Iterator[tuple[int, int, str]]:
    for call in calls:
        if call.argument_count != 1:
            example = f"`{call.name}(amount)`, or `{call.name}(1)` to count"
            raise Invalid(f"`{call.name}` takes one value, as in {example}.", code="query_failed")
        if call.name == "margin" and call.is_windowed:
            raise Invalid("`margin` cannot take `over`. Use `group by`.", code="query_failed")
        added = f", _row := {SAMPLING if call.name == 'margin' else '_weight'}"
        if call.name == "estimate" and call.takes_a_constant:
            added += ", _if_none := 0"  # as a count of no rows is
        if call.condition_at is None:
            yield call.closed_at, call.closed_at, added
        else:
            yield call.closed_at, call.condition_at, f"{added}, filtered := "


def _margins(
    is_sampled: bool,
    are_margins_known: bool,
    keyed: pa.ChunkedArray,
    row_variances: pa.ChunkedArray,
    rows: pa.ChunkedArray,
) -> pa.Array:
    if not is_sampled:
        return pa.array(np.zeros(len(rows)))
    if not are_margins_known:
        return pa.nulls(len(rows), pa.float64())
    lists = keyed.chunk(0) if keyed.num_chunks == 1 else keyed.combine_chunks()
    keys, terms = (each.to_numpy(zero_copy_only=False) for each in lists.flatten().flatten())
    groups = np.repeat(np.arange(len(lists), dtype=np.int32), lists.value_lengths().fill_null(0))
    variances, support = key_variances(groups, len(lists), keys, terms)
    return margins_of(variances + row_variances.fill_null(0).to_numpy(), support + rows.to_numpy())
