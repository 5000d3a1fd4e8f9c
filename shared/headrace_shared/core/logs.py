"""One JSON object a line on standard error, each with its service, request id and trace id."""

import logging
import sys
from collections import Counter
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, Processor

from headrace_shared.core.telemetry import current_span

REQUEST_ID_HEADER = "x-request-id"

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_lines_by_level = Counter[str]()


def errors_logged() -> int:
    """Headrace logs at this level only what it did not expect. Libraries' lines do not count."""
    return _lines_by_level["error"]


def _count(_logger: object, _method: str, event: EventDict) -> EventDict:
    _lines_by_level[event["level"]] += 1
    return event


def configure_logs(service: str, level: str) -> None:
    def add_origin(_logger: object, _method: str, event: EventDict) -> EventDict:
        event["service"] = service
        if current := request_id.get():
            event["request_id"] = current
        if trace_id := current_span().trace_id:
            event["trace_id"] = trace_id
        return event

    processors: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        add_origin,
        structlog.processors.format_exc_info,  # without local variables, which hold passwords
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*processors, _count, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries log only from warnings up: below that, some print statements with their values.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=processors))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
