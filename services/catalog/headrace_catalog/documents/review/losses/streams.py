"""What saving a stream would discard. It follows "Editing a stream" in the streams' reference."""

from collections.abc import Iterator, Sequence

from headrace_catalog.documents.review.losses.base import Loss, loss
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.rollups import Rollup
from headrace_shared.models.streams.stream import Stream, rollup_inputs

_EMPTIES = "empties the window for all users"
_MAY_RESTART = "A rollup loses its history if one of its columns gets another type."


def losses(before: Stream, after: Stream) -> Iterator[Loss]:
    for origin in ("connection", "topic", "envelope"):
        if getattr(before, origin) != getattr(after, origin):
            yield loss(
                "rollup_history",
                f"Changing the {origin} {_EMPTIES}, and every rollup starts again with no history.",
            )
            return
    yield from _of_window(before, after)
    yield from _of_rollups(before, after)


def _of_window(before: Stream, after: Stream) -> Iterator[Loss]:
    if before.format != after.format:
        caveat = "" if after.columns else f" {_MAY_RESTART}"
        yield loss("window", f"Changing the format {_EMPTIES}.{caveat}")
    elif before.columns and not after.columns:
        yield loss(
            "window",
            f"Unfreezing discards your columns. If the inferred ones differ, that {_EMPTIES}. "
            + _MAY_RESTART,
        )
    elif after.columns and not before.columns:
        yield loss(
            "inferred_columns",
            f"If these columns differ from the inferred ones, that {_EMPTIES}. {_MAY_RESTART}",
        )
    elif before.columns != after.columns:
        yield loss("window", f"Changing the columns {_EMPTIES}.")
    if after.row_budget < before.row_budget:
        yield loss(
            "window", "A smaller row budget drops the window's oldest rows, if they no longer fit."
        )
    if before.pinned and not after.pinned:
        yield loss(
            "window",
            "Unpinned, the stream sleeps when nobody uses it. That drops its window, and leaves a "
            "gap in its rollups.",
        )


def _of_rollups(before: Stream, after: Stream) -> Iterator[Loss]:
    # Only the stream window knows the inferred columns, so they are taken to be the same.
    old_columns, new_columns = before.columns or after.columns, after.columns or before.columns
    for name, rollup in before.rollups.items():
        if name not in after.rollups:
            text = "is removed or renamed, and loses its history"
        else:
            old_grouping, old = _signatures(rollup, old_columns or [])
            new_grouping, new = _signatures(after.rollups[name], new_columns or [])
            if old_grouping != new_grouping:
                text = "is grouped differently, and loses its history"
            elif lost := [measure for measure, each in old.items() if each not in new.values()]:
                text = f"loses the history of {', '.join(lost)}"
            else:
                continue
        yield loss("rollup_history", f"The rollup {name} {text}.")


def _signatures(
    rollup: Rollup, columns: Sequence[StreamColumn]
) -> tuple[object, dict[str, object]]:
    """Of its grouping and of each measure. History survives while these stay the same."""
    inputs = rollup_inputs(columns)

    def reading(reference: str | None) -> object:
        column = inputs.get(reference or "")
        return reference, column and (column.type, column.decimal_scale, column.keys)

    measures: dict[str, object] = {
        name: (
            (each.op, each.exact, list(each.ranks), reading(each.column)),
            each.where and (each.where, reading(each.where.column)),
        )
        for name, each in rollup.measures.items()
    }
    return [reading(each) for each in rollup.group_by], measures
