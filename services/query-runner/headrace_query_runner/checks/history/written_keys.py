"""Reads a key that a user has written as the API shows it in a run's rows."""

import json
from collections.abc import Mapping, Sequence
from typing import TypedDict

import pyarrow as pa

from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import Scalar
from headrace_shared.models.results import ColumnType
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.conditions import operands_as_text


class KeyColumn(TypedDict):
    name: str
    """As in the check's definition."""
    column: str
    """As in the rows, where a name such as `reason` is taken."""
    type: ColumnType


def read_key(key: Mapping[str, Scalar], columns: Sequence[KeyColumn]) -> dict[str, pa.ChunkedArray]:
    """One row, by the names in the definition. Raises `Invalid`."""
    for field in ("column", "name"):
        if key.keys() == {each[field] for each in columns}:
            return {
                each["name"]: _typed(each[field], key[each[field]], each["type"])
                for each in columns
            }
    wanted = ", ".join(each["column"] for each in columns)
    raise Invalid.at(
        "key",
        f"Give a value for each key column, and for no other: {wanted}."
        if columns
        else "This check has no key columns, so give {}.",
        code="invalid_key",
    )


def _typed(column: str, value: Scalar, kind: ColumnType) -> pa.ChunkedArray:
    if kind == "json" and value is not None and not str(value).startswith(("{", "[")):
        value = json.dumps(value, ensure_ascii=False)
    text = operands_as_text([value])
    if kind == "json":
        return text.cast(pa.json_())
    if kind in ("text", "binary"):  # fingerprints are of the text that the API shows
        return text
    # An integer column may be a decimal one in another run.
    typed = cast_or_null(text, "decimal" if kind == "integer" else kind)
    if lost_values(text, typed):
        message = f"This column's type is {kind}. Give the value as it is in the run's rows."
        raise Invalid.at(f"key.{column}", message, code="invalid_key")
    return typed
