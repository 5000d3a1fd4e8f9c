"""Trino and Athena take a bound value as a literal, apart from the statement's text."""

import math
from datetime import datetime
from decimal import Decimal

from headrace_shared.sql.binding.statements import Value

_TYPES = {"text": "varchar", "integer": "bigint", "float": "double"}


def string_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal(value: Value) -> str:
    match given := value.value:
        case None:
            return f"cast(null as {_TYPES.get(value.type, value.type)})"
        case str():
            return string_literal(given)
        case bool() | int():
            return str(given).lower()
        case float():
            return f"double '{given if math.isfinite(given) else Decimal(given)}'"
        case Decimal():
            return f"decimal '{given:f}'"
        case datetime():
            return f"timestamp '{given.isoformat(' ')}'"
        case _:
            return f"date '{given}'"
