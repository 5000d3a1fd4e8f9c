"""The mistakes in a source that its text alone shows. A save and a run refuse them alike.

The exception is syntax, which a run leaves to the database and its more exact message.
"""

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
from headrace_shared.sql.read_only_guard import first_word, one_read, wrong_start
from headrace_shared.sql.unclosed import unclosed

# The parts of an object query in which every `{{ name }}` is a placeholder.
_FILLED_PARTS = {
    "elasticsearch": ("index", "query", "sort", "aggs", "size"),
    "graphql": ("variables",),
    "mongodb": ("filter", "pipeline", "projection", "limit"),
    "opensearch": ("index", "query", "sort", "aggs", "size"),
    "redis": ("keys", "command"),
    "rest": ("path", "params", "body"),
}
# The sandbox asks DuckDB's parser whether a statement reads, so it takes these synonyms too.
_SANDBOX_READS = (*DUCKDB.reads, "table", "desc", "pivot_wider", "pivot_longer")

_Check = Callable[..., object]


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
        yield from _tried("query", source.query, partial(_check_query, dialect=DUCKDB), values)
    elif connection_type not in source.queries:
        yield from _query_mistakes("query", source.query, connection_type, values)
    for kind, query in source.queries.items():
        yield from _query_mistakes(f"queries.{kind}", query, kind, values)
    yield from _step_mistakes(source, values, _check_expression, _check_sandbox_query)


def step_mistakes(source: Source, values: Mapping[str, Value]) -> Iterator[Mistake]:
    """Those that a run refuses before it queries a host."""
    return _step_mistakes(source, values, _bound, _bound)


def _step_mistakes(
    source: Source, values: Mapping[str, Value], check_expression: _Check, check_query: _Check
) -> Iterator[Mistake]:
    for position, step in enumerate(source.normalise):
        if isinstance(step, Derive):
            place = f"normalise[{position}].expression"
            yield from _tried(place, step.expression, check_expression, values)
        elif isinstance(step, FillNulls):
            yield from _tried(f"normalise[{position}].value", [step.value], resolved, values)
    for position, rule in enumerate(source.filters):
        place = f"filters[{position}].{'keep' if rule.keep else 'exclude'}.value"
        resolve = partial(resolved, lists=rule.condition.op == "in")
        yield from _tried(place, rule.condition.operands, resolve, values)
    if source.summarise:
        yield from _tried("summarise", source.summarise, check_query, values)


def bound_read(
    sql: str | Mapping[str, object], values: Mapping[str, Value], dialect: Dialect
) -> SqlStatement:
    """Raises `Invalid` unless it binds, and is one statement that reads."""
    return one_read(bind_sql(sql, values, dialect), dialect.syntax, dialect.reads)


def _query_mistakes(
    place: str, query: str | Mapping[str, object], kind: str, values: Mapping[str, Value]
) -> Iterator[Mistake]:
    if kind in DIALECTS:
        yield from _tried(place, query, partial(_check_query, dialect=DIALECTS[kind]), values)
    elif not isinstance(query, str):
        if kind == "kafka" and isinstance(sql := query.get("sql"), str):
            yield from _tried(f"{place}.sql", sql, _check_sandbox_query, values)
        for part in _FILLED_PARTS.get(kind, ()):
            yield from _tried(f"{place}.{part}", query.get(part), _require_declared, values)


def _bound(sql: str, values: Mapping[str, Value]) -> SqlStatement:
    return bind_sql(sql, values, DUCKDB)


def _check_query(sql: str, values: Mapping[str, Value], dialect: Dialect) -> None:
    bound_read(sql, values, dialect)
    _require_closed(sql, dialect)


def _check_expression(sql: str, values: Mapping[str, Value]) -> None:
    _bound(sql, values)
    _require_closed(sql, DUCKDB)


def _check_sandbox_query(sql: str, values: Mapping[str, Value]) -> None:
    _check_expression(sql, values)
    if first_word(DUCKDB.syntax.outline(sql)) not in ("", *_SANDBOX_READS):
        raise wrong_start(DUCKDB.reads)


def _require_closed(sql: str, dialect: Dialect) -> None:
    if message := unclosed(sql, dialect.syntax):
        raise Invalid.at("query", message, code="syntax_error")


def _require_declared(template: object, values: Mapping[str, Value]) -> None:
    for name in sorted(placeholder_names(template)):
        value_named(name, values, "query")


def _tried(
    place: str, text: object, check: _Check, values: Mapping[str, Value]
) -> Iterator[Mistake]:
    try:
        check(text, values)
    except Invalid as error:
        yield Mistake(place, error.errors[0].message, error.code, text)
