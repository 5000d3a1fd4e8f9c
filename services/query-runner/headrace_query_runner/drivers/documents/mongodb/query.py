"""A MongoDB query, and its translation to an aggregation pipeline."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

from pydantic import Field

from headrace_query_runner.drivers.documents.mongodb.time_zones import with_time_zone
from headrace_query_runner.drivers.documents.queries import Columns, text_of
from headrace_query_runner.drivers.values.time_zones import to_aware
from headrace_query_runner.query.zone_names import is_utc, zone_named
from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import Model, ShortText
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.read_only_guard import refusal

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WRITES = {"$out", "$merge"}
_CODE = {"$where", "$function", "$accumulator"}
_EXTENDED_JSON = {"$oid", "$date", "$uuid", "$binary", "$timestamp", "$regularExpression"} | {
    f"$number{kind}" for kind in ("Decimal", "Long", "Int", "Double")
}


class MongoQuery(Model):
    """The steps run in the order of these fields."""

    collection: ShortText
    filter: dict[str, Any] = {}
    """As for `find`, with Extended JSON such as `{"$oid": "{{ id }}"}`."""
    pipeline: list[dict[str, Any]] = Field([], max_length=1000)
    """Aggregation stages, for the documents that the filter lets through."""
    sort: dict[str, Literal[1, -1]] = {}
    limit: int | str | None = None
    projection: dict[str, Any] = {}
    columns: Columns = None


class ParameterText(str):
    """A parameter's text. In an expression, `$salary` would otherwise read that field."""


def marked(values: Mapping[str, Value]) -> dict[str, Value]:
    def mark(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(mark, value))
        return ParameterText(value) if isinstance(value, str) else value

    return {name: Value(each.type, mark(each.value)) for name, each in values.items()}


def with_literals(projection: Any) -> Any:
    """Wraps placeholders in `$literal`: a projection reads a number or boolean as show or hide."""
    if isinstance(projection, str) and PLACEHOLDER.fullmatch(projection):
        return {"$literal": projection}
    if not isinstance(projection, dict):
        return projection
    return {k: v if k.startswith("$") else with_literals(v) for k, v in projection.items()}


def pipeline_of(query: MongoQuery, zone: str | None) -> list[dict[str, Any]]:
    """Raises `Invalid`."""
    stages = [{"$match": query.filter}] * bool(query.filter) + query.pipeline
    stages += [{"$sort": query.sort}] * bool(query.sort)
    if query.limit is not None:
        stages.append({"$limit": query.limit} if query.limit else {"$match": {"$expr": False}})
    stages += [{"$project": query.projection}] * bool(query.projection)
    keys = set(_keys(stages))
    if found := keys & _WRITES:
        raise refusal(f"A query only reads. Remove the {min(found)} stage.")
    if found := keys & _CODE:
        advice = "Use `$expr` and its operators."
        raise Invalid.at("query", f"{min(found)} would run a value as JavaScript. {advice}")
    stages = [_as_bson(stage, zone, in_expression=True) for stage in stages]
    return (
        [with_time_zone(stage, zone) for stage in stages] if zone and not is_utc(zone) else stages
    )


def _keys(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from node
    if isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _keys(item)


def _as_bson(node: Any, zone: str | None, *, in_expression: bool) -> Any:
    match node:
        case dict() if len(node) == 1 and node.keys() <= _EXTENDED_JSON:
            return _extended(*next(iter(node.items())), zone)
        case dict():
            modes = {"$match": False, "$literal": False, "$expr": True}
            return {
                key: _as_bson(item, zone, in_expression=modes.get(key, in_expression))
                for key, item in node.items()
            }
        case list() | tuple():
            return [_as_bson(item, zone, in_expression=in_expression) for item in node]
        case ParameterText():
            return {"$literal": str(node)} if in_expression and node[:1] == "$" else str(node)
        case Decimal():
            return _extended("$numberDecimal", node)
        case int() if not -(2**63) <= node < 2**63:
            return _extended("$numberDecimal", node)
        case date():
            return _bson_date(node, zone)
    return node


def _bson_date(given: date, zone: str | None) -> Any:
    """Uses epoch milliseconds: in UTC, a date in year 1 or 9999 may be outside Python's range."""
    from bson import DatetimeMS

    return DatetimeMS((to_aware(given, zone_named(zone)) - _EPOCH) // timedelta(milliseconds=1))


def _extended(kind: str, given: Any, zone: str | None = None) -> Any:
    from bson import errors, json_util

    if isinstance(given, tuple):
        return [_extended(kind, item, zone) for item in given]
    if given is None:
        return None
    try:
        if kind == "$date" and isinstance(given, str | date):
            return _bson_date(datetime.fromisoformat(text_of(given)), zone)
        is_whole = kind == "$date" or isinstance(given, dict)
        return json_util.object_hook({kind: given if is_whole else text_of(given)})
    except (errors.BSONError, ValueError, TypeError, LookupError, ArithmeticError):
        raise Invalid.at("query", f"The value given for {kind} is not valid.") from None
