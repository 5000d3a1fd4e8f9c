"""What saving a check would discard. `Basis.of` and `Retention` in the query runner decide it."""

from collections.abc import Iterator

from headrace_catalog.documents.review.losses.base import Loss, loss
from headrace_shared.core.wording import counted
from headrace_shared.models.checks.check import Check


def losses(before: Check, after: Check) -> Iterator[Loss]:
    if not before.has_verdict:
        return
    old, new = _basis(before), _basis(after)
    if changed := [part for part in old if old[part] != new[part]]:
        parts = " and ".join(filter(None, [", ".join(changed[:-1]), changed[-1]]))
        yield loss(
            "check_history",
            f"Changing {parts} starts the check's history again. Every difference will be new, "
            "and all acceptances will end.",
        )
    days = after.keep_differences_days
    if (before.keep_differences_days or 0) > (days or 0):
        runs = f"runs more than {counted(days, 'day')} old" if days else "all earlier runs"
        yield loss("check_history", f"The stored differences of {runs} will be deleted.")


def _basis(check: Check) -> dict[str, object]:
    """The parts that a check's history depends on."""
    compare = check.compare
    listed = compare.listed_values if compare else []
    values = sorted((each.column, each.aggregate or "") for each in listed)
    return {
        "the names of the sources": sorted(check.sources),
        "the keys": sorted(compare.keys if compare else []),
        "the compared values": "all" if compare and compare.values == "all" else values,
        "the condition": check.expect,
    }
