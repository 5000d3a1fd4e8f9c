"""A rollup: per-minute aggregates of a stream, kept for a day."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Model, ShortText, first_repeated, is_none
from headrace_shared.models.results import NUMBERS
from headrace_shared.models.sources.filters import ORDERINGS, Condition
from headrace_shared.models.streams.columns import StreamColumn

DEFAULT_QUANTILES = (0.5, 0.9, 0.95, 0.99)
ORDERED = (*NUMBERS, "text", "date", "time", "timestamp", "timestamptz")

_TYPES_TAKEN = {
    **dict.fromkeys(("sum", "avg", "quantiles"), NUMBERS),
    **dict.fromkeys(("min", "max", *ORDERINGS), ORDERED),
    **dict.fromkeys(("contains", "starts_with", "matches"), ("text",)),
}


class Measure(Model):
    op: Literal["count", "sum", "min", "max", "avg", "distinct", "quantiles"]
    column: ShortText | None = Field(None, exclude_if=is_none)
    """Required except for `count`. With a column, `count` counts its non-null values."""
    where: Condition | None = Field(None, exclude_if=is_none)
    """Measure only the events for which this is true."""
    exact: bool = False
    """For `distinct`: count exactly. Exact counts are available only for single minutes."""
    quantiles: list[Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None, min_length=1, max_length=20, exclude_if=is_none
    )
    """For `quantiles`: the ranks to compute, from 0 to 1. By default 0.5, 0.9, 0.95 and 0.99."""

    @model_validator(mode="after")
    def _has_what_its_op_takes(self) -> Self:
        if self.column is None and self.op != "count":
            raise ValueError(f"`{self.op}` needs a `column`")
        if self.exact and self.op != "distinct":
            raise ValueError("Only `distinct` takes `exact`")
        if self.quantiles and self.op != "quantiles":
            raise ValueError("Only the op `quantiles` takes `quantiles`")
        return self

    @property
    def ranks(self) -> dict[str, float]:
        """The quantiles by the names that a result gives them: `p50`, `p99_9`."""
        return {
            f"p{(Decimal(str(abs(rank))) * 100).normalize():f}".replace(".", "_"): rank
            for rank in self.quantiles or DEFAULT_QUANTILES
        }

    def column_problems(self, columns: Mapping[str, StreamColumn]) -> Iterator[str]:
        if self.column:
            yield from _problems(self.column, self.op, columns)
        if self.where:
            yield from _problems(self.where.column, self.where.op, columns)


class Rollup(Model):
    group_by: list[ShortText] = Field([], max_length=8)
    """What to group by: columns, `_key`, `_partition`, or members such as `shop.id`."""
    measures: dict[ShortText, Measure] = Field(min_length=1, max_length=32)

    @model_validator(mode="after")
    def _has_distinct_columns(self) -> Self:
        names = ("minute", "is_other", *self.group_by, *self.measures)
        if name := first_repeated(names, str.lower):
            raise ValueError(
                f"The rollup would have two columns named '{name}'. `minute`, `is_other`, "
                "the groups and the measures each need a name of their own"
            )
        return self

    def grouping_problems(self, columns: Mapping[str, StreamColumn]) -> Iterator[str]:
        for name in self.group_by:
            yield from _problems(name, "group_by", columns)

    def column_problems(self, columns: Mapping[str, StreamColumn]) -> Iterator[str]:
        """Columns that are missing or have the wrong type. `rows.rollups` also checks values."""
        yield from self.grouping_problems(columns)
        for measure in self.measures.values():
            yield from measure.column_problems(columns)


def _problems(name: str, use: str, columns: Mapping[str, StreamColumn]) -> Iterator[str]:
    if name not in columns:
        yield f"the stream has no column '{name}'"
    elif columns[name].fields and use not in ("count", "is_null"):
        yield f"'{name}' is an object, so name one of its members, as in '{name}.id'"
    elif use in _TYPES_TAKEN and columns[name].type not in _TYPES_TAKEN[use]:
        yield f"`{use}` cannot take '{name}', which is {columns[name].type}"
