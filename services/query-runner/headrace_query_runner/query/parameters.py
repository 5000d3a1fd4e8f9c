"""Checks a run's values against the source's parameters, and applies defaults and recodes."""

from collections.abc import Mapping
from datetime import datetime

from headrace_query_runner.query.zone_names import zone_named
from headrace_shared.core.errors import Invalid
from headrace_shared.models.sources.parameters import Variable
from headrace_shared.models.sources.source import Source
from headrace_shared.sql.binding.statements import Value


def bind(
    source: Source,
    values: Mapping[str, object],
    variables: Mapping[str, Variable],
    time_zone: str,
    now: datetime,
) -> dict[str, Value]:
    """Each parameter by its name, and each variable as `vars.NAME`. Raises `Invalid`."""
    if unknown := sorted(values.keys() - source.parameters.keys()):
        declared = ", ".join(source.parameters) or "none"
        raise Invalid.at(
            f"values.{unknown[0]}",
            f"The source has no parameter '{unknown[0]}'. It declares: {declared}.",
            code="unknown_parameter",
        )
    now = now.astimezone(zone_named(time_zone))
    return {name: _value_of(name, source, values, now) for name in source.parameters} | {
        f"vars.{name}": Value(variable.type, variable.typed(now))
        for name, variable in variables.items()
    }


def _value_of(name: str, source: Source, values: Mapping[str, object], now: datetime) -> Value:
    parameter = source.parameters[name]
    if name not in values and not parameter.has_default:
        raise Invalid.at(
            f"values.{name}",
            f"The parameter '{name}' has no default. Give it a value.",
            code="missing_value",
        )
    try:
        value = parameter.accept(values.get(name, parameter.default), now)
    except ValueError as error:
        raise Invalid.at(f"values.{name}", f"{error}.", code="invalid_value") from None
    codes = parameter.codes(source.recodes.get(name, {}), now)
    if isinstance(value, tuple):
        return Value(parameter.type, tuple(codes.get(item, item) for item in value))
    return Value(parameter.type, codes.get(value, value))
