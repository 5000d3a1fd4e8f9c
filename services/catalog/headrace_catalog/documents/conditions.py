"""What a check's `expect` must pass when it is saved, or sent to run unsaved."""

import asyncio

from headrace_shared.models.checks.check import Check


async def check_expect(check: Check, field: str) -> None:
    if check.expect is not None:
        await asyncio.to_thread(_check, check.expect, field)


def _check(condition: str, field: str) -> None:
    # The SQL parser takes long to load, and most catalogs never need it.
    from headrace_shared.sql.analysis.conditions import check_condition

    check_condition(condition, field)
