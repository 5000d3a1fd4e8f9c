"""Conditions on rows, and the filters made of them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Model, Scalar, ScalarOrList, ShortText, is_none

Operator = Literal[
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "in",
    "between",
    "contains",
    "starts_with",
    "matches",
    "is_null",
]
ORDERINGS = ("lt", "le", "gt", "ge", "between")


class Condition(Model):
    """A test of one column. It is false for a null, except with `is_null`."""

    column: ShortText
    op: Operator
    value: ScalarOrList = Field(None, exclude_if=is_none)
    """A list for `in`, `[low, high]` for `between`, none for `is_null`. Any may be `{{ name }}`."""

    @property
    def operands(self) -> list[Scalar]:
        return self.value if isinstance(self.value, list) else [self.value]

    @model_validator(mode="after")
    def _value_suits_operator(self) -> Self:
        given = self.operands
        if self.op == "is_null":
            if self.value is not None:
                raise ValueError("`is_null` takes no `value`. To keep other rows, use `exclude`")
        elif None in given:
            raise ValueError(f"`{self.op}` needs a `value` with no null. For nulls, use `is_null`")
        elif self.op == "between":
            if len(given) != 2:
                raise ValueError("`between` takes [low, high] as its `value`")
        elif self.op != "in" and isinstance(self.value, list):
            raise ValueError(f"`{self.op}` takes one `value`. For a list, use `in`")
        return self


class Filter(Model):
    """Give exactly one of `exclude` and `keep`."""

    exclude: Condition | None = Field(None, exclude_if=is_none)
    """Removes the rows where the condition is true."""
    keep: Condition | None = Field(None, exclude_if=is_none)
    """Keeps only the rows where the condition is true."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.exclude is None) == (self.keep is None):
            raise ValueError("Give exactly one of `exclude` and `keep`")
        return self

    @property
    def condition(self) -> Condition:
        condition = self.exclude or self.keep
        assert condition is not None
        return condition
