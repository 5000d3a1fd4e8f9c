"""The mistakes in a source that its text alone shows. A save and a run refuse them alike."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from headrace_shared.core.errors import Invalid
from headrace_shared.models.sources.parameters import placeholder_names
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Derive, FillNulls
from headrace_shared.sql.binding.dialects import DUCKDB, Dialect
from headrace_shared.sql.binding.placeholders import SqlStatement, bind_sql, resolved, value_named
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.binding.systems import DIALECTS
from headrace_shared.sql.read_only_guard import one_read

# The parts of an object query in which every `{{ name }}` is a placeholder.
_FILLED_PARTS = {
    "elasticsearch": ("index", "query", "sort", "aggs", "size"),
    "graphql": ("variables",),
    "mongodb": ("filter", "pipeline", "projection", "limit"),
    "opensearch": ("index", "query", "sort", "aggs", "size"),
    "redis": ("keys", "command"),
    "rest": ("path", "params", "body"),
}


@dataclass(frozen=True)
class Mistake:
    field: str
    message: str
    code: str
    text: object
    """What the field holds."""


class _AnyValues(dict[str, Value]):
    """Null for each parameter, as no rule refuses null. A variable may be saved later."""

    def __missing__(self, name: str) -> Value:
        if name.startswith("vars."):
            return Value("text", None)
        raise KeyError(name)


def mistakes_in(source: Source, connection_type: str | None) -> Iterator[Mistake]:
    """Those that fail a run whatever its values. The type is None for a join."""
    values = _AnyValues({name: Value(each.type, None) for name, each in source.parameters.items()})
    if connection_type is None:
        yield from _tried("query", source.query, partial(bound_read, dialect=DUCKDB), values)
    elif connection_type not in source.queries:
        yield from _query_mistakes("query", source.query, connection_type, values)
    for kind, query in source.queries.items():
        yield from _query_mistakes(f"queries.{kind}", query, kind, values)
    yield from step_mistakes(source, values)


def step_mistakes(source: Source, values: Mapping[str, Value]) -> Iterator[Mistake]:
    for position, step in enumerate(source.normalise):
        if isinstance(step, Derive):
            yield from _tried(f"normalise[{position}].expression", step.expression, _bound, values)
        elif isinstance(step, FillNulls):
            yield from _tried(f"normalise[{position}].value", [step.value], resolved, values)
    for position, rule in enumerate(source.filters):
        place = f"filters[{position}].{'keep' if rule.keep else 'exclude'}.value"
        resolve = partial(resolved, lists=rule.condition.op == "in")
        yield from _tried(place, rule.condition.operands, resolve, values)
    if source.summarise:
        yield from _tried("summarise", source.summarise, _bound, values)


def bound_read(
    sql: str | Mapping[str, object], values: Mapping[str, Value], dialect: Dialect
) -> SqlStatement:
    """Raises `Invalid` unless it binds, and is one statement that reads."""
    return one_read(bind_sql(sql, values, dialect), dialect.syntax, dialect.reads)


def _query_mistakes(
    place: str, query: str | Mapping[str, object], kind: str, values: Mapping[str, Value]
) -> Iterator[Mistake]:
    if kind in DIALECTS:
        yield from _tried(place, query, partial(bound_read, dialect=DIALECTS[kind]), values)
    elif not isinstance(query, str):
        if kind == "kafka" and isinstance(sql := query.get("sql"), str):
            yield from _tried(f"{place}.sql", sql, _bound, values)
        for part in _FILLED_PARTS.get(kind, ()):
            yield from _tried(f"{place}.{part}", query.get(part), _require_declared, values)


def _bound(sql: str, values: Mapping[str, Value]) -> SqlStatement:
    return bind_sql(sql, values, DUCKDB)


def _require_declared(template: object, values: Mapping[str, Value]) -> None:
    for name in sorted(placeholder_names(template)):
        value_named(name, values, "query")


def _tried(
    place: str, text: object, check: Callable[..., object], values: Mapping[str, Value]
) -> Iterator[Mistake]:
    try:
        check(text, values)
    except Invalid as error:
        yield Mistake(place, error.errors[0].message, error.code, text)
