"""Placeholders and values for clients that do not send a value's type with it."""

import re
from collections.abc import Callable
from datetime import UTC, date
from decimal import Decimal
from typing import Any

from headrace_query_runner.drivers.values.time_zones import has_zone, to_local
from headrace_shared.sql.binding.dialects import Slot
from headrace_shared.sql.binding.statements import Value


def casting(**type_names: str) -> Callable[[Slot], str]:
    """A bare `?` takes the type of the column beside it, which would round 2.5 for an integer."""

    def marker(slot: Slot) -> str:
        return f"cast(? as {type_name(slot.value, type_names)})"

    return marker


def type_name(value: Value, type_names: dict[str, str]) -> str:
    """`{scale}` stands for a decimal's places. `timestamptz` is for a timestamp with a zone."""
    kind = "timestamptz" if has_zone(value.value) else value.type
    places = f"{value.value:f}".partition(".")[2] if isinstance(value.value, Decimal) else ""
    return type_names.get(kind, kind).format(scale=len(places))


def as_cast_text(value: Any) -> Any:
    """Gives decimals, dates and timestamps as text that SQL can cast. Timestamps are in UTC."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(to_local(value, UTC)) if isinstance(value, date) else value


def by_name(arguments: list[Any]) -> dict[str, Any]:
    """For markers that are named p1, p2 and so on."""
    return {f"p{position}": value for position, value in enumerate(arguments, 1)}


def marker_positions(outline: str) -> list[int]:
    """The position of each `?`, in the order of the values."""
    return [marker.start() for marker in re.finditer(r"\?", outline)]
