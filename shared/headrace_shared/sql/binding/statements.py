"""A query with its bound values, as every driver takes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from headrace_shared.models.sources.parameters import ValueType


@dataclass(frozen=True)
class Value:
    """A parameter or a variable, checked and recoded."""

    type: ValueType
    value: Any
    """None, or a str, int, float, Decimal, bool, date or datetime; a tuple of those for a list."""


@dataclass(frozen=True)
class Statement:
    """A query as its driver will send it. The run's `request` shows it, so keep secrets out."""

    query: str | Mapping[str, Any]
    values: tuple[Value, ...] = field(default=())
