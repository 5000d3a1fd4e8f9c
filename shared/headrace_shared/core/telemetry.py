"""The spans of traces. Until `export_to` is called they do nothing, and import no library.

An attribute is a name, a code or a count. Never give one SQL, a value or the text of an error.

The current span is kept here, and not in OpenTelemetry's global context. Database clients and
HTTP libraries therefore see no trace, and can neither add to it nor pass it on.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import TYPE_CHECKING, Literal

from headrace_shared.core.errors import Problem

if TYPE_CHECKING:
    from headrace_shared.core.otlp import ExportedSpan, Exporter

Attributes = Mapping[str, str | int | bool | None]
Kind = Literal["internal", "server", "client"]

_exporter: "Exporter | None" = None
_current: ContextVar["Span | None"] = ContextVar("span", default=None)


class Span:
    def __init__(self, exported: "ExportedSpan | None") -> None:
        self._exported = exported
        self._open = exported

    def __bool__(self) -> bool:
        """False outside a trace, and once it has ended."""
        return self._open is not None

    @property
    def trace_id(self) -> str | None:
        return self._open.trace_id if self._open else None

    def headers(self) -> dict[str, str]:
        """For a call to another of Headrace's services, and to nothing else."""
        return self._open.headers() if self._open else {}

    def child(self, name: str, attributes: Attributes, kind: Kind) -> "Span":
        return Span(self._exported.child(name, attributes, kind)) if self._exported else self

    def set(self, attributes: Attributes, name: str | None = None) -> None:
        if self._open:
            self._open.set(attributes, name)

    def fail(self, code: str) -> None:
        if self._open:
            self._open.fail(code)

    def end(self) -> None:
        if self._open:
            self._open.end()
            self._open = None

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """For work that continues after the block, in the tasks that it starts. Call `end`."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def __enter__(self) -> "Span":
        if self:
            self._token = _current.set(self)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not self:
            return
        if isinstance(error, asyncio.CancelledError):
            self.set({"headrace.cancelled": True})
        elif isinstance(error, Problem):
            self.set({"headrace.problem": error.code})
            if error.status >= 500:  # any other is a mistake in what was asked
                self.fail(error.code)
        elif error:
            self.fail(type(error).__qualname__)
        _current.reset(self._token)
        self.end()


NO_SPAN = Span(None)


def export_to(exporter: "Exporter | None") -> None:
    global _exporter
    _exporter = exporter


def current_span() -> Span:
    """A task that outlives the span in which it started is no longer part of the trace."""
    return _current.get() or NO_SPAN


def span(name: str, attributes: Attributes, kind: Kind = "internal") -> Span:
    """A part of the current trace. Background work has none, so its spans are not recorded."""
    return current_span().child(name, attributes, kind)


def detached_span(name: str, attributes: Attributes) -> Span:
    """For work that a request asked for, which may start or end after the reply."""
    asker = _current.get()
    return NO_SPAN if asker is None else asker.child(name, attributes, "internal")


def new_trace(name: str, attributes: Attributes) -> Span:
    """For work that no request asked for."""
    return Span(_exporter.start(name, attributes, "internal", {})) if _exporter else NO_SPAN


def request_span(name: str, attributes: Attributes, headers: Mapping[str, str]) -> Span:
    """It continues the caller's trace, if the headers name one."""
    return Span(_exporter.start(name, attributes, "server", headers)) if _exporter else NO_SPAN


def is_tracing() -> bool:
    return _exporter is not None


def outside_the_trace() -> Context:
    """A context for a background task."""
    context = copy_context()
    context.run(_current.set, None)
    return context
