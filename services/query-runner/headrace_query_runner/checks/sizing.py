"""How a comparison changes its sources' limits, and when sources are too large to fetch."""

from typing import TypeVar, cast

import pyarrow as pa

from headrace_shared.models.internal.resolved import ResolvedJoin, ResolvedSource
from headrace_shared.models.sources.source import DEFAULT_MAX_ROWS, MOST_ROWS

R = TypeVar("R", bound=ResolvedSource | ResolvedJoin)

# A source this small is always fetched, with one query and nothing sent before it.
SMALL_ROWS = 10_000
SMALL_ROWS_PER_HOST = 2_000
LARGE_ROWS = 500_000


def with_max_rows(resolved: R, max_rows: int, **others: object) -> R:
    source = resolved.source.model_copy(update={"max_rows": max_rows})
    return cast(R, resolved.model_copy(update={"source": source, **others}))


def without_default_cap(resolved: R) -> R:
    """Part of a source proves nothing, so only memory and a `max_rows` of its own limit it."""
    own = resolved.source.max_rows
    max_rows = MOST_ROWS if own == DEFAULT_MAX_ROWS else own
    if isinstance(resolved, ResolvedJoin):
        inputs = {name: without_default_cap(each) for name, each in resolved.inputs.items()}
        return cast(R, with_max_rows(resolved, max_rows, inputs=inputs))
    return with_max_rows(resolved, max_rows)


def small_rows(resolved: ResolvedSource) -> int:
    return min(max(SMALL_ROWS, SMALL_ROWS_PER_HOST * len(resolved.members or ())), LARGE_ROWS)


def most_rows_to_fetch(resolved: ResolvedSource, first_rows: pa.Table, max_bytes: int) -> int:
    """With more than this, checksums are used."""
    fitting = max_bytes * first_rows.num_rows // max(first_rows.nbytes, 1)
    return min(fitting, max(min(resolved.source.max_rows, LARGE_ROWS), SMALL_ROWS))
