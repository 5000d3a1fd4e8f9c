"""Recognises what Debezium writes in place of a value that the database did not send."""

import re
from base64 import b64encode
from hashlib import md5
from typing import Any
from uuid import UUID

import msgspec

from headrace_shared.kafka.formats import values
from headrace_shared.kafka.formats.schema import FieldType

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
_FUNCTION_DEFAULT = re.compile(r"1970-01-01(T[:.0]+Z?)?|0{8}(-0{4}){3}-0{12}")
_ITEMS_WITH_PLACEHOLDER = (
    "io.debezium.data.Json",
    "io.debezium.data.Uuid",
    "io.debezium.time.Date",
)
_LARGE_WITHOUT_PLACEHOLDER = (
    "io.debezium.data.SparseDoubleVector",
    "io.debezium.data.geometry.Geography",
    "io.debezium.data.geometry.Geometry",
)
_TOASTED_BITS = 8 * 1024  # well below PostgreSQL's threshold of about 2 KB


def is_unavailable(value: Any) -> bool:
    """Whether it is the placeholder for a large value that did not change, in any of its forms."""
    if type(value) is str or type(value) is bytes:
        return value in _SCALARS
    if type(value) is list:
        return value in _ARRAYS
    return type(value) is dict and value == _HSTORE


def is_null_if_unchanged(kind: FieldType) -> bool:
    """Whether Debezium has no placeholder for a large value of this type, and writes null."""
    if items := kind.items:
        if items.connect_name:
            return items.connect_name not in _ITEMS_WITH_PLACEHOLDER
        return items.type not in ("integer", "text", "binary")
    if kind.connect_name == "io.debezium.data.Bits":
        return int(kind.connect_parameters.get("length", 0)) > _TOASTED_BITS
    return kind.connect_name in _LARGE_WITHOUT_PLACEHOLDER


def stands_for_function(default: Any) -> bool:
    """A schema has 1970 for a default such as `now()`, and zeros for `gen_random_uuid()`."""
    return isinstance(default, str) and _FUNCTION_DEFAULT.fullmatch(default) is not None


def is_zero(value: Any) -> bool:
    """Whether a decoded value is what Debezium makes up for a NOT NULL column with no default."""
    if isinstance(value, msgspec.Raw):
        value = bytes(value).decode()
    if isinstance(value, str):
        return _ZERO_TEXT.fullmatch(value) is not None
    return not value
