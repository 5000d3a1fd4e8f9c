"""A run's `request`: what it is about to send, with no secret."""

import math
from collections.abc import Mapping
from decimal import Decimal

from pydantic_core import to_jsonable_python

from headrace_query_runner.query.statements import Statement, Value
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.runs import RunRequest, SentRequest
from headrace_shared.rows.encode.json_text import LARGEST_JSON_INTEGER

# These say who may use a connection and where, and nothing of what a run sent.
_UNSENT_FIELDS = {"description", "groups", "allowed_hosts", "secrets_set"}


def sent_request(
    connection: ResolvedConnection,
    statement: Statement,
    values: Mapping[str, Value],
    request: RunRequest,
) -> SentRequest:
    settings = connection.settings
    fields = {
        name: value
        for name, value in settings.without_secrets().items()
        if name not in _UNSENT_FIELDS
    }
    return SentRequest(
        connection=fields | dict.fromkeys(settings.secrets(), "***") | {"name": connection.name},
        query=to_jsonable_python(statement.query, inf_nan_mode="strings", fallback=str),
        bound=[_as_json(each.value) for each in statement.values],
        values={name: _as_json(each.value) for name, each in values.items()},
        time_zone=request.time_zone or settings.time_zone or "UTC",
        only_hosts=request.only_hosts,
    )


def _as_json(value: object) -> object:
    """Spelled as it would be in a row."""
    match value:
        case tuple():
            return [_as_json(item) for item in value]
        case int() if abs(value) > LARGEST_JSON_INTEGER:
            return str(value)
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal():
            return format(value, "f")
        case _:
            return to_jsonable_python(value)
