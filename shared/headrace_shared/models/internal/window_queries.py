"""The request and reply with which the query runner runs SQL on a stream."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

import msgspec

from headrace_shared.core.notices import Notice
from headrace_shared.models.base import Model, Name, Scalar
from headrace_shared.models.results import Window
from headrace_shared.models.sources.parameters import ValueType

RESULT_INFO_KEY = b"headrace.answer"
"""The reply is an Arrow IPC stream, with a `WindowResultInfo` under this key in its metadata."""

_TYPES = {"decimal": Decimal, "date": date, "timestamp": datetime, "float": float}


class BoundValue(Model):
    type: ValueType
    value: Scalar

    def typed(self) -> Any:
        if self.value is None or self.type not in _TYPES:
            return self.value
        return msgspec.convert(self.value, _TYPES[self.type], strict=False)


class WindowQuery(Model):
    connection: Name
    sql: str
    values: list[BoundValue]
    """For `$1`, `$2` and so on."""
    last_seconds: int | None = None
    time_zone: str = "UTC"
    timeout_seconds: float
    max_rows: int
    max_bytes: int


class WindowResultInfo(Model):
    window: Window
    notices: list[Notice]
    """A notice's `column` is one of the result's."""
