"""A stream's columns, and the message field that each one reads."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any, Self

from msgspec import Meta
from pydantic import Field, model_validator

from headrace_shared.models.base import Model, ShortText, explained, first_repeated, is_none
from headrace_shared.models.results import ColumnType

DEFAULT_SCALE = 10
MAX_NESTING = 8
BUILT_IN_COLUMNS: dict[str, ColumnType] = {
    "_key": "text",
    "_headers": "json",
    "_received_at": "timestamptz",
    "_timestamp": "timestamptz",
    "_partition": "integer",
    "_offset": "integer",
    "_weight": "integer",
    "_whole": "boolean",
}
RESERVED_NAMES = (*BUILT_IN_COLUMNS, "_sampling")
# A stream may have had a column with such a name before it was built in, and its own one wins.
HIDEABLE_NAMES = ("_headers", "_whole")
EXACT_IN_FLOAT = 2**53
# What msgspec may take from JSON for each type, with nothing rounded or guessed.
PYTHON_TYPES: dict[ColumnType, Any] = {
    "text": str,
    "integer": Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)],
    "float": Annotated[int, Meta(ge=-EXACT_IN_FLOAT, le=EXACT_IN_FLOAT)] | float,
    "decimal": Decimal,
    "boolean": bool,
    "date": date,
    "time": Annotated[time, Meta(tz=False)],
    "timestamp": Annotated[datetime, Meta(tz=False)],
    "timestamptz": Annotated[datetime, Meta(tz=True)],
    "binary": bytes,
}

KeyPath = tuple[str, ...]

_READABLE_KEY = re.compile(r'[^"\\\x00-\x1f]{1,1024}')


def is_readable_key(key: str) -> bool:
    """The decoder cannot match a key that JSON has to escape."""
    return _READABLE_KEY.fullmatch(key) is not None


class StreamColumn(Model):
    name: ShortText
    type: ColumnType
    field: Annotated[
        ShortText | Annotated[list[ShortText], Field(min_length=1)] | None,
        explained("Give a path such as 'shop.id', or a list of keys"),
    ] = Field(None, exclude_if=is_none)
    """The field to read, as a path such as `shop.id` or a list of keys. By default, `name`."""
    scale: int | None = Field(None, ge=0, le=38, exclude_if=is_none)
    """A decimal's digits after the point, 10 by default. A value with more counts as mistyped."""
    fields: list["StreamColumn"] | None = Field(None, min_length=1, exclude_if=is_none)
    """Makes a json column an object with typed members, which SQL reads as `shop.id`."""

    @model_validator(mode="after")
    def _has_only_what_its_type_takes(self) -> Self:
        if self.scale is not None and self.type != "decimal":
            raise ValueError("Only a decimal column takes `scale`")
        if self.fields is not None and self.type != "json":
            raise ValueError("Only a json column takes `fields`")
        if not all(map(is_readable_key, self.keys)):
            raise ValueError("A key cannot be empty, or hold '\"', '\\' or a control character")
        _require_distinct_names(self.fields or [])
        return self

    @property
    def keys(self) -> KeyPath:
        if isinstance(self.field, str):
            return tuple(self.field.split("."))
        return tuple(self.field or [self.name])

    @property
    def decimal_scale(self) -> int:
        return DEFAULT_SCALE if self.scale is None else self.scale


def field_for(name: str, keys: KeyPath) -> str | list[str] | None:
    """The `field` with which a column of this name reads `keys`."""
    if keys == (name,):
        return None
    path = ".".join(keys)
    return list(keys) if any("." in key for key in keys) or len(path) > 1000 else path


def leaves(
    columns: Sequence[StreamColumn], under: KeyPath = ()
) -> Iterator[tuple[KeyPath, StreamColumn]]:
    """Each column without `fields`, with its full path in a message."""
    for column in columns:
        if column.fields:
            yield from leaves(column.fields, under + column.keys)
        else:
            yield under + column.keys, column


def by_reference(columns: Sequence[StreamColumn]) -> dict[str, StreamColumn]:
    """The columns by the names that a rollup uses: `country`, or `shop.id` for a member."""
    members = {
        f"{column.name}.{reference}": member
        for column in columns
        for reference, member in by_reference(column.fields or []).items()
    }
    return members | {column.name: column for column in columns}


def checked_columns(columns: list[StreamColumn]) -> list[StreamColumn]:
    _require_distinct_names(columns)
    for column in columns:
        if column.name.lower() in set(RESERVED_NAMES).difference(HIDEABLE_NAMES):
            raise ValueError(f"The name '{column.name}' is taken. Choose another, and set `field`")
    paths = sorted(path for path, _ in leaves(columns))
    for path, following in pairwise([*paths, ()]):
        if len(path) > MAX_NESTING:
            raise ValueError(f"'{'.'.join(path)}' is more than {MAX_NESTING} keys deep")
        if following[: len(path)] == path:
            raise ValueError(f"Two columns read '{'.'.join(path)}'. Keep one of them")
    return columns


def _require_distinct_names(columns: Sequence[StreamColumn]) -> None:
    if name := first_repeated((column.name for column in columns), str.lower):
        raise ValueError(
            f"Two columns are named '{name}', as SQL ignores case. Rename one, and set its `field`"
        )
