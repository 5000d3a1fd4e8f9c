"""Validates an object query against its driver's model, and fills in each `{{ name }}`."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter

from headrace_shared.core.errors import FieldError, Invalid
from headrace_shared.core.notices import Notice
from headrace_shared.http.validation import invalid, validated
from headrace_shared.models.base import Model, ShortText
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.sql.binding.placeholders import value_named
from headrace_shared.sql.binding.statements import Statement, Value

MAX_DEPTH = 64

Q = TypeVar("Q", bound=Model)

Columns = Annotated[
    list[ShortText] | None,
    Field(
        min_length=1,
        max_length=2000,
        description="The columns, as keys or dotted paths: `customer.name`. By default, every key "
        "that a row has. Name them to have them when there are no rows too.",
    ),
]

_adapter = functools.cache(TypeAdapter)


@dataclass(frozen=True, kw_only=True)
class ObjectStatement(Statement, Generic[Q]):
    filled: Q
    notices: tuple[Notice, ...]
    """Notices that are known before the query is sent."""


def query_of(statement: Statement, model: type[Q]) -> Q:
    assert isinstance(statement, ObjectStatement) and isinstance(statement.filled, model)
    return statement.filled


def notices_of(statement: Statement) -> tuple[Notice, ...]:
    assert isinstance(statement, ObjectStatement)
    return statement.notices


def parsed(model: type[Q], query: str | Mapping[str, Any]) -> Q:
    if isinstance(query, str):
        fields = ", ".join(f"`{name}`" for name in model.model_fields)
        raise Invalid.at("query", f"This connection takes an object, not text. It has: {fields}.")
    try:
        return validated(_adapter(model), query)  # type: ignore[no-any-return]
    except Invalid as error:
        own = [(f"query.{each.field}".removesuffix(".body"), each) for each in error.errors]
        raise invalid([FieldError(field=at, message=each.message) for at, each in own]) from None


def text_of(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case date():
            return value.isoformat().replace("+00:00", "Z")
        case Decimal():
            return f"{value:f}"
        case _:
            return str(value)


class Filler:
    """Fills placeholders. A value never becomes a key, and is never searched for placeholders."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values
        self._used: list[Value] = []

    def statement(
        self, query: Q, notices: Sequence[Notice] = (), /, **filled: object
    ) -> ObjectStatement[Q]:
        query = query.model_copy(update=filled)
        shown = {name: value for name, value in query if value not in (None, {}, [])}
        return ObjectStatement(shown, tuple(self._used), filled=query, notices=tuple(notices))

    def value(self, name: str, field: str) -> Any:
        self._used.append(value := value_named(name, self._values, f"query.{field}"))
        return value.value

    def whole(self, template: object, field: str) -> Any:
        """Gives the value if the template is exactly one placeholder, or else the template."""
        found = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
        return self.value(found[1], field) if found else template

    def text(self, template: str, field: str, escape: Callable[[str], str] = str) -> str:
        def replacement(found: re.Match[str]) -> str:
            value = self.value(found[1], field)
            if value is None or isinstance(value, tuple):
                kind = "null" if value is None else "a list"
                raise Invalid.at(f"query.{field}", f"'{found[1]}' is {kind}. Give it one value.")
            return escape(text_of(value))

        return PLACEHOLDER.sub(replacement, template)

    def count(self, template: int | str | None, field: str) -> int | None:
        count = self.whole(template, field)
        if count is None or (type(count) is int and 0 <= count < 2**31):
            return count
        raise Invalid.at(f"query.{field}", "Give a whole number from 0 to 2,147,483,647.")

    def document(self, template: Any, field: str, *, joins: bool = False, depth: int = 0) -> Any:
        """With `joins`, a placeholder may be part of a longer string."""
        if depth > MAX_DEPTH:
            raise Invalid.at(f"query.{field}", f"It is nested over {MAX_DEPTH} deep. Flatten it.")
        inner = functools.partial(self.document, field=field, joins=joins, depth=depth + 1)
        if isinstance(template, dict):
            if any(map(PLACEHOLDER.search, template)):
                raise Invalid.at(f"query.{field}", "A parameter is a value, and cannot be a key.")
            return {key: inner(item) for key, item in template.items()}
        if isinstance(template, list):
            return [inner(item) for item in template]
        if not isinstance(template, str) or not (found := PLACEHOLDER.search(template)):
            return template
        if found[0] == template:
            return self.value(found[1], field)
        if not joins:
            advice = "Let it be the whole string, or build the text in the value that you pass."
            raise Invalid.at(f"query.{field}", f"{found[0]} is a value, not part of one. {advice}")
        return self.text(template, field)
