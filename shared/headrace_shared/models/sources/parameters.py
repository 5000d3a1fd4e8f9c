"""A source's parameters, and the library's variables."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from headrace_shared.models.base import (
    NAME_PATTERN,
    Document,
    Identifier,
    Model,
    Scalar,
    ScalarOrList,
)
from headrace_shared.models.sources.coercion import ValueType as ValueType
from headrace_shared.models.sources.coercion import coerce, shown

CHOICES_SHOWN = 10
PLACEHOLDER = re.compile(rf"\{{\{{\s*+(vars\.{NAME_PATTERN}|[A-Za-z_][A-Za-z0-9_]*+)\s*+\}}\}}")
"""`{{ name }}` or `{{ vars.name }}`. The group is the name."""

Values = dict[Identifier, ScalarOrList]
AllowedValues = Annotated[list[Scalar], Field(min_length=1)]


def placeholder_names(value: object) -> set[str]:
    """The names of the placeholders in a text, or in any text within lists and dicts."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return {name for item in value for name in placeholder_names(item)}
    return set(PLACEHOLDER.findall(value)) if isinstance(value, str) else set()


class Parameter(Model):
    type: ValueType = "text"
    is_list: bool = Field(False, alias="list")
    default: ScalarOrList = None
    """Without a default, every run must give a value. Null is a valid default."""
    allowed: AllowedValues | None = None
    """The only values that a run may give, before recoding."""
    description: str = Field("", max_length=10_000)

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    def accept(self, given: object, now: datetime) -> Any:
        """The value in this type, or a tuple of them for a list. Raises `ValueError`."""
        if isinstance(given, list) and not self.is_list:
            raise ValueError("This takes one value. To give several, declare it with `list: true`")
        items = given if isinstance(given, list) else [given]
        values = tuple(coerce(item, self.type, now) for item in items)
        if self.allowed is not None:
            allowed = {coerce(choice, self.type, now) for choice in self.allowed}
            if self.has_default and self.default is None:
                allowed.add(None)
            for item, value in zip(items, values, strict=True):
                if value not in allowed:
                    choices = ", ".join(map(shown, self.allowed[:CHOICES_SHOWN]))
                    more = " and others" if len(self.allowed) > CHOICES_SHOWN else ""
                    raise ValueError(f"{shown(item)} is not allowed. Choose from {choices}{more}")
        return values if self.is_list and given is not None else values[0]

    def codes(self, recodes: Mapping[str, object], now: datetime) -> dict[Any, Any]:
        """The recodes, with keys and values converted to this type. Raises `ValueError`."""
        return {
            coerce(given, self.type, now): coerce(code, self.type, now)
            for given, code in recodes.items()
        }

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        now = datetime.now(UTC)
        try:
            for choice in self.allowed or []:
                coerce(choice, self.type, now)
        except ValueError as error:
            raise ValueError(f"In `allowed`: {error}") from None
        try:
            if self.has_default:
                self.accept(self.default, now)
        except ValueError as error:
            raise ValueError(f"In `default`: {error}") from None
        return self

    @model_serializer(mode="wrap")
    def _with_default_only_if_given(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = {key: value for key, value in dump(self).items() if key != "default"}
        return {**fields, "default": self.default} if self.has_default else fields


class Variable(Document):
    """A value that any source can read as `{{ vars.name }}`."""

    type: ValueType
    value: ScalarOrList

    def typed(self, now: datetime) -> Any:
        if isinstance(self.value, list):
            return tuple(coerce(item, self.type, now) for item in self.value)
        return coerce(self.value, self.type, now)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        try:
            self.typed(datetime.now(UTC))
        except ValueError as error:
            raise ValueError(f"In `value`: {error}") from None
        return self
