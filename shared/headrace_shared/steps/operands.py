"""The values that a filter or a step is given."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from headrace_shared.models.results import ColumnType
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.conditions import operands_as_text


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
