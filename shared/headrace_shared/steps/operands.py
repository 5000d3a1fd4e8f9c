"""The values that a filter or a step is given."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from headrace_shared.core.errors import Invalid
from headrace_shared.models.results import ColumnType
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.conditions import operands_as_text
from headrace_shared.sql.binding.placeholders import value_named
from headrace_shared.sql.binding.statements import Value


def resolved(
    given: Sequence[Any], values: Mapping[str, Value], *, lists: bool = False
) -> list[Any]:
    """Replaces each `{{ name }}` with its value. A list is expanded, and needs `lists`."""
    operands: list[Any] = []
    for operand in given:
        found = PLACEHOLDER.search(operand) if isinstance(operand, str) else None
        if found and found[0] != operand.strip():
            advice = "To match a part of the text, use `contains` or `starts_with`."
            raise Invalid.at("value", f"{found[0]} must be the whole value. {advice}")
        value = value_named(found[1], values, "value").value if found else operand
        if isinstance(value, tuple) and not lists:
            raise Invalid.at("value", f"{operand} is a list, and only `in` takes one.")
        operands += value if isinstance(value, tuple) else [value]
    return operands


def literals(operands: Sequence[Any]) -> pa.ChunkedArray:
    """The operands as booleans or numbers if that loses nothing, and otherwise as text."""
    text, kinds = operands_as_text(operands), {type(operand) for operand in operands} - {type(None)}
    candidates: dict[ColumnType, set[type]] = {
        "boolean": {bool},
        "integer": {int},
        "decimal": {int, float, Decimal},
        "float": {int, float},
    }
    for kind, accepted in candidates.items():
        if kinds and kinds <= accepted and not lost_values(text, typed := cast_or_null(text, kind)):
            return typed
    return text
