"""Recognises what Debezium writes in place of a value that the database did not send."""

import re
from base64 import b64encode
from hashlib import md5
from typing import Any
from uuid import UUID

import msgspec

from headrace_shared.kafka.formats import values

_TEXT = "__debezium_unavailable_value"
_BYTES = _TEXT.encode()
_HSTORE = {_TEXT: _TEXT}
_SCALARS = frozenset[str | bytes](
    {_TEXT, _BYTES, b64encode(_BYTES).decode(), _BYTES.hex(), msgspec.json.encode(_HSTORE).decode()}
)
_UUID = str(UUID(bytes=md5(_BYTES, usedforsecurity=False).digest(), version=3))
_ARRAYS: list[list[Any]] = [
    *([each] for each in (*_SCALARS, _UUID)),
    list(_BYTES),
    list(map(values.date_text, _BYTES)),
]
# The zero of a number, date, time, interval, UUID or JSON object, as text.
_ZERO_TEXT = re.compile(r"(1970-01-01)?[-+:.0TZ]*|P0Y0M0DT0H0M0S|\{\}")


def is_unavailable(value: Any) -> bool:
    """Whether it is the placeholder for a large value that did not change, in any of its forms."""
    if type(value) is str or type(value) is bytes:
        return value in _SCALARS
    if type(value) is list:
        return value in _ARRAYS
    return type(value) is dict and value == _HSTORE


def is_zero(value: Any) -> bool:
    """Whether a decoded value is what Debezium makes up for a NOT NULL column with no default."""
    if isinstance(value, msgspec.Raw):
        value = bytes(value).decode()
    if isinstance(value, str):
        return _ZERO_TEXT.fullmatch(value) is not None
    return not value
