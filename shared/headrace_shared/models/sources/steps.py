"""The steps that normalise a run's rows."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, StrictInt, Tag, model_validator

from headrace_shared.models.base import Model, Scalar, ShortText, TimeZone, by_shape
from headrace_shared.models.results import CellType

MAX_COLUMNS = 10_000
MAX_TEXT_LENGTH = 100_000


def _named_once(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("Name each column once")
    return names


ColumnNames = Annotated[
    list[ShortText], Field(min_length=1, max_length=MAX_COLUMNS), AfterValidator(_named_once)
]


class ColumnStep(Model):
    """A step that changes each value of one column, independently of other rows and columns."""

    op: str
    column: ShortText


class Conversion(ColumnStep):
    on_error: Literal["fail", "null"] = "fail"
    """If a value cannot be converted: `fail` the run, or give `null` and count it."""


class Rename(Model):
    op: Literal["rename"]
    column: ShortText
    to: ShortText


class Select(Model):
    """Keeps these columns, in this order."""

    op: Literal["select"]
    columns: ColumnNames


class Drop(Model):
    op: Literal["drop"]
    columns: ColumnNames


class Cast(Conversion):
    """Converts a column's type. It never rounds to an integer or a decimal: use `round` first."""

    op: Literal["cast"]
    type: CellType
    scale: StrictInt | None = Field(None, ge=0, le=38)
    """A decimal's digits after the point. By default, as many as the values have."""
    time_zone: TimeZone | None = None
    """The zone of local times in a cast to or from timestamptz. By default, the run's."""

    @model_validator(mode="after")
    def _scale_is_for_decimals(self) -> Self:
        if self.scale is not None and self.type != "decimal":
            raise ValueError("Only a decimal has a `scale`")
        return self


class ChangeText(ColumnStep):
    op: Literal["trim", "upper", "lower"]


class Replace(ColumnStep):
    op: Literal["replace"]
    find: str = Field(min_length=1, max_length=MAX_TEXT_LENGTH)
    """Literal text. Every occurrence is replaced."""
    replacement: str = Field(alias="with", max_length=MAX_TEXT_LENGTH)


class Pad(ColumnStep):
    """Pads text to `length`. Longer text is unchanged."""

    op: Literal["pad"]
    length: StrictInt = Field(gt=0, le=MAX_TEXT_LENGTH)
    padding: str = Field("0", alias="with", min_length=1, max_length=1)
    side: Literal["left", "right"] = "left"


class MapValues(ColumnStep):
    op: Literal["map"]
    values: dict[str, Scalar] = Field(min_length=1)
    on_unmapped: Literal["keep", "null", "fail"] = "keep"


class FillNulls(ColumnStep):
    op: Literal["fill_nulls"]
    value: Scalar
    """The value that replaces null. It may be a parameter: `{{ name }}`."""


class Round(ColumnStep):
    """Rounds numbers. Halves round away from zero."""

    op: Literal["round"]
    digits: StrictInt = Field(0, ge=-18, le=38)
    """The digits to keep after the point. -2 rounds to hundreds."""


class ParseDate(Conversion):
    """Gives a date, a timestamp if the format has a time of day, and a timestamptz with `%z`."""

    op: Literal["parse_date"]
    format: ShortText
    """A `strptime` format, such as `%d.%m.%Y %H:%M`."""

    @property
    def directives(self) -> set[str]:
        return set(re.findall(r"%-?(.)", self.format))

    @model_validator(mode="after")
    def _has_a_year(self) -> Self:
        if not self.directives & set("YyGcx"):
            raise ValueError("`format` needs a year, as in '%d.%m.%Y'")
        return self


class ParseNumber(Conversion):
    op: Literal["parse_number"]
    decimal_separator: Literal[".", ","] = "."
    thousands_separator: Literal[",", ".", " ", "'"] | None = None
    type: Literal["decimal", "integer", "float"] = "decimal"

    @model_validator(mode="after")
    def _separators_differ(self) -> Self:
        if self.decimal_separator == self.thousands_separator:
            raise ValueError("`decimal_separator` and `thousands_separator` must differ")
        return self


class Derive(Model):
    """Adds a column, or replaces the one of that name."""

    op: Literal["derive"]
    column: ShortText
    expression: str = Field(min_length=1, max_length=MAX_TEXT_LENGTH)
    """A DuckDB SQL expression over the other columns. `{{ name }}` is a bound value."""


class Dedupe(Model):
    op: Literal["dedupe"]
    columns: ColumnNames | None = None
    """Rows are duplicates if they are equal in these columns. By default, all columns."""
    keep: Literal["first", "last"] = "first"


class SortKey(Model):
    column: ShortText
    descending: StrictBool = False


SortColumn = Annotated[
    Annotated[ShortText, Tag("<name>")] | Annotated[SortKey, Tag("<key>")],
    by_shape(
        lambda key: "<name>" if isinstance(key, str) else "<key>",
        "Input should be a column's name, or an object with `column` and `descending`",
    ),
]


class Sort(Model):
    """Nulls come last, and equal rows keep their order."""

    op: Literal["sort"]
    columns: list[SortColumn] = Field(min_length=1, max_length=MAX_COLUMNS)


Step = Annotated[
    Rename
    | Select
    | Drop
    | Cast
    | ChangeText
    | Replace
    | Pad
    | MapValues
    | FillNulls
    | Round
    | ParseDate
    | ParseNumber
    | Derive
    | Dedupe
    | Sort,
    Field(discriminator="op"),
]
