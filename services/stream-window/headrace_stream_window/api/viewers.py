"""What a user with only `view` on its connection is told about a stream."""

from headrace_shared.core.notices import Notice, warning_codes_of, warnings_of
from headrace_shared.models.viewers import failure_for_viewers, warnings_for_viewers
from headrace_stream_window.models import StreamStatus


def status_shown(status: StreamStatus, *, may_query: bool) -> StreamStatus:
    """A viewer gets the counts. The name of a field that no column reads may itself be data."""
    if may_query:
        return status
    counts = {name: value for name, value in status if isinstance(value, int | float)}
    error = failure_for_viewers(status.error)
    return StreamStatus(state=status.state, error=error, window=status.window, **counts)


def warnings_shown(notices: list[Notice], *, may_query: bool) -> list[str]:
    return warnings_of(notices) if may_query else warnings_for_viewers(warning_codes_of(notices))
