"""`{{ name }}` becomes the database's marker for a bound value. The value never enters the text.

statement = bind_sql("select * from data where day = {{ day }}", values, DUCKDB, "summarise")
await sandbox.query(statement.query, parameters=statement.arguments)
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from headrace_shared.core.errors import Invalid
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.sql.binding.comparisons import Comparisons
from headrace_shared.sql.binding.dialects import Dialect, Slot
from headrace_shared.sql.binding.statements import Statement, Value

MAX_EXPANDED_LIST = 1000
MAX_BOUND_VALUES = 250_000

# What comes before a placeholder is matched backwards, on the reversed text.
_IN_BEFORE = re.compile(r"\s*+\(\s*+ni(\s++ton)?\b", re.IGNORECASE)
_ANY_BEFORE = re.compile(r"\s*+\(\s*+(yna|lla)\b", re.IGNORECASE)
_TYPE_BEFORE = re.compile(r"\s*+(etad|pmatsemit|lavretni)\b", re.IGNORECASE)
_CLOSE_AFTER = re.compile(r"\s*+\)")
_IS_NULL_AFTER = re.compile(r"\s*+is\s++(not\s++)?null\b", re.IGNORECASE)
_GROUPING = re.compile(r"\b(?:(?:group|order)\s++by|distinct\s++on)\b", re.IGNORECASE)


@dataclass(frozen=True)
class SqlStatement(Statement):
    query: str

    @property
    def arguments(self) -> list[Any]:
        return [value.value for value in self.values]


def bind_sql(
    sql: str | Mapping[str, Any],
    values: Mapping[str, Value],
    dialect: Dialect,
    field: str = "query",
) -> SqlStatement:
    """Raises `Invalid` at `field`. The values are in the order of their markers."""
    if not isinstance(sql, str):
        raise Invalid.at(field, "This connection takes SQL text, not an object.")
    return _Binding(sql.removeprefix("\ufeff"), values, dialect, field).statement()


def value_named(name: str, values: Mapping[str, Value], field: str) -> Value:
    with suppress(KeyError):
        return values[name]
    if name.startswith("vars."):
        advice = f"There is no variable '{name.removeprefix('vars.')}'. An admin can add it."
        raise Invalid.at(field, advice, code="unknown_variable")
    advice = f"'{name}' is not among the source's `parameters`. Declare it there, with its type."
    raise Invalid.at(field, advice, code="unknown_parameter")


def resolved(
    given: Sequence[Any], values: Mapping[str, Value], *, lists: bool = False
) -> list[Any]:
    """Replaces each `{{ name }}` with its value. A list is expanded, and needs `lists`."""
    operands: list[Any] = []
    for operand in given:
        found = PLACEHOLDER.search(operand) if isinstance(operand, str) else None
        if found and found[0] != operand.strip():
            advice = "To match a part of the text, use `contains` or `starts_with`."
            raise Invalid.at("value", f"{found[0]} must be the whole value. {advice}")
        value = value_named(found[1], values, "value").value if found else operand
        if isinstance(value, tuple) and not lists:
            raise Invalid.at("value", f"{operand} is a list, and only `in` takes one.")
        operands += value if isinstance(value, tuple) else [value]
    return operands


class _MarkerKey(NamedTuple):
    """In a dialect with numbered markers, placeholders with equal keys share one marker."""

    name: str
    is_compared: bool = False
    typed_by: str | int | None = None
    part: str | int | None = None
    """For a list: an item's index, or the purpose of an extra value."""


class _Binding:
    def __init__(self, sql: str, values: Mapping[str, Value], dialect: Dialect, field: str) -> None:
        self._sql = sql
        self._values = values
        self._dialect = dialect
        self._field = field
        self._outline = dialect.syntax.outline(sql)
        self._reversed = self._outline[::-1]
        self._bound: list[Value] = []
        self._markers: dict[_MarkerKey, str] = {}
        self._marker_count = 0
        self._comparisons = Comparisons(sql, self._outline)
        grouping = _GROUPING.search(self._outline)
        self._names_after_grouping = set(
            PLACEHOLDER.findall(sql, grouping.end()) if grouping else ()
        )

    def statement(self) -> SqlStatement:
        self._refuse_other_markers()
        parts, position = [], 0
        for name, *span in self._placeholders():
            start, end, text = self._replacement(name, *span)
            before, after = (" " * self._sql[at : at + 1].isalnum() for at in (start - 1, end))
            parts += [self._sql[position:start], before, text, after]
            position = end
        return SqlStatement("".join([*parts, self._sql[position:]]), tuple(self._bound))

    def _refuse_other_markers(self) -> None:
        own = self._dialect.own_markers
        if own and (marker := re.search(own, self._outline)):
            advice = "Write {{ name }} in its place, and declare it in `parameters`."
            raise Invalid.at(self._field, f"Nothing gives '{marker[0]}' a value. {advice}")

    def _placeholders(self) -> Iterator[tuple[str, int, int]]:
        if "{{" not in self._sql:
            return
        start = 0
        for kind, text in self._dialect.syntax.scan(self._sql):
            for found in PLACEHOLDER.finditer(text) if kind != "comment" else ():
                name = found[1]
                if kind == "code":
                    yield name, start + found.start(), start + found.end()
                elif name not in self._values and found[0] == f"{{{{{name}}}}}" != text[1:-1]:
                    continue  # part of a literal, such as the array '{{a},{{b}}}'
                elif kind == "string" and found[0] == text[1:-1]:
                    yield name, self._start_of_literal(name, start), start + len(text)
                else:
                    raise self._inside_quotes(name, start, is_string=kind == "string")
            start += len(text)

    def _start_of_literal(self, name: str, quote: int) -> int:
        """In `date '{{ day }}'` the marker also replaces `date`, if the value is a date."""
        keyword, start = self._type_before(quote)
        return start if keyword == value_named(name, self._values, self._field).type else quote

    def _type_before(self, position: int) -> tuple[str, int]:
        found = self._before(_TYPE_BEFORE, position)
        return (found[1][::-1].lower(), len(self._sql) - found.end()) if found else ("", position)

    def _inside_quotes(self, name: str, quote: int, *, is_string: bool) -> Invalid:
        if not is_string:
            advice = "cannot name a table or a column. Remove the quotes around it"
        elif self._type_before(quote)[0] == "interval":
            example = self._dialect.interval.replace("name", name)
            advice = f"cannot stand inside an interval's text. Make it an integer, as in {example}"
        else:
            example = self._dialect.concatenation.replace("name", name)
            advice = f"cannot stand inside a longer string. Concatenate it, as in {example}"
        return Invalid.at(self._field, f"{{{{ {name} }}}} is a bound value, and {advice}.")

    def _replacement(self, name: str, start: int, end: int) -> tuple[int, int, str]:
        """The span to replace, which may be wider than the placeholder, and its new text."""
        value = value_named(name, self._values, self._field)
        key = self._marker_key(name, value, start, end)
        if isinstance(value.value, tuple):
            return self._list_replacement(value, key, start, end)
        return start, end, self._marker(value, key)

    def _marker_key(self, name: str, value: Value, start: int, end: int) -> _MarkerKey:
        other_side = self._comparisons.other_side(start, end)
        if other_side is None or value.type != "text" or not self._dialect.infers_text_type:
            return _MarkerKey(name, other_side is not None)
        # A marker has one type, so each comparison needs its own. But an expression that
        # `group by` repeats must have the same markers both times.
        return _MarkerKey(name, True, other_side if name in self._names_after_grouping else start)

    def _list_replacement(
        self, value: Value, key: _MarkerKey, start: int, end: int
    ) -> tuple[int, int, str]:
        name = key.name
        if _IS_NULL_AFTER.match(self._outline, end):  # asks whether a list was given at all
            return start, end, self._marker(Value("boolean", True), _MarkerKey(name, part="given"))
        opening, closing = self._before(_IN_BEFORE, start), _CLOSE_AFTER.match(self._outline, end)
        if self._dialect.binds_arrays and closing:
            if self._before(_ANY_BEFORE, start):
                return start, end, self._marker(value, key)
            if opening and not 0 < len(value.value) <= MAX_EXPANDED_LIST:
                text = f"{'<> all' if opening[1] else '= any'}({self._marker(value, key)})"
                return len(self._sql) - opening.end(), closing.end(), text
        if not value.value and not (opening and closing):
            advice = f"An empty list can only stand alone in `in ({{{{ {name} }}}})`."
            raise Invalid.at(self._field, f"'{name}' is empty. {advice}")
        markers = (
            self._marker(Value(value.type, item), key._replace(part=number))
            for number, item in enumerate(value.value)
        )
        return start, end, ", ".join(markers) or self._no_rows(name, value)

    def _no_rows(self, name: str, empty: Value) -> str:
        before, slot, after = self._dialect.no_rows.partition("{typed_null}")
        null = slot and self._marker(Value(empty.type, None), _MarkerKey(name, part="null"))
        return before + null + after

    def _before(self, backwards: re.Pattern[str], position: int) -> re.Match[str] | None:
        return backwards.match(self._reversed, len(self._sql) - position)

    def _marker(self, value: Value, key: _MarkerKey) -> str:
        self._marker_count += 1
        if self._marker_count > MAX_BOUND_VALUES:
            advice = "Use shorter lists, or each list once."
            raise Invalid.at(self._field, f"It binds over {MAX_BOUND_VALUES:,} values. {advice}")
        if marker := self._markers.get(key):
            return marker
        self._bound.append(value)
        marker = self._dialect.marker(Slot(len(self._bound), value, key.is_compared))
        if self._dialect.is_numbered:
            self._markers[key] = marker
        return marker
