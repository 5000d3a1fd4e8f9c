"""The span that a trace has for each host."""

from headrace_shared.core.telemetry import Span, span
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import Outcome


def host_span(label: str, connection: BaseConnection) -> Span:
    attributes = {"headrace.host": label, "headrace.connection.type": connection.type}
    return span(f"query {connection.type}", attributes, "client")


def describe_host(span: Span, outcome: Outcome, error: Failure | None, rows: int | None) -> None:
    """Only the error's code, because a database's message can quote the query and its rows."""
    span.set({"headrace.outcome": outcome, "headrace.rows": rows})
    if error:
        span.fail(error.code)
