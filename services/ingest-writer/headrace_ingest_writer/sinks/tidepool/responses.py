"""What each of Tidepool's responses means for a pipeline. No I/O."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import msgspec

from headrace_ingest_writer.errors import NeedsAction, PipelineError, TransientError
from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.sinks.base import Outcome, Refused, Retry, Written

PROBLEMS_QUOTED = 3
QUOTED_CHARACTERS = 300
LONGEST_RETRY_AFTER_SECONDS = 3600
KEY_IN_FLIGHT = "still being processed"
STOPPING = "shutting down"
OVER_NEW_VALUES = re.compile(r"would get (\d+) new values; .* may add (\d+)/(s|min|h)$")
PERIOD_SECONDS = {"s": 1, "min": 60, "h": 3600}


class ReplyBody(msgspec.Struct):
    written: int | None = None
    error: str | None = None
    errors: list[RowProblem] = []
    more: int = 0

    @classmethod
    def parse(cls, content: bytes) -> "ReplyBody":
        """Empty for a body that is not Tidepool's, such as a proxy's page."""
        try:
            return msgspec.json.decode(content, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return cls()

    def summary(self) -> str:
        quoted = [str(problem)[:QUOTED_CHARACTERS] for problem in self.errors[:PROBLEMS_QUOTED]]
        if unquoted := len(self.errors) - len(quoted) + self.more:
            quoted.append(f"and {unquoted} more")
        return "; ".join(quoted) or (self.error or "no reason given")[:QUOTED_CHARACTERS]


def write_outcome(
    status: int, body: ReplyBody, heading: str, wait_seconds: float, in_flight_seconds: float
) -> Outcome:
    """`heading` starts each error message, and names the server, the table and the status."""
    if status == 200 and body.written is not None:
        return Written()
    detail = f"{heading}: {body.summary()}."
    unavailable = TransientError("tidepool_unavailable", detail, wait_seconds=wait_seconds)
    if status == 409 and KEY_IN_FLIGHT in (body.error or ""):
        return Retry(unavailable, True, Refused(detail, [], "key_in_flight"), in_flight_seconds)
    if status == 429 and (over := OVER_NEW_VALUES.search(body.error or "")):
        # The rate limit counts all columns, but the message names only the largest. So a batch
        # that seems to fit is too large if it is still refused after a whole period.
        seconds = 0 if int(over[1]) > int(over[2]) else PERIOD_SECONDS[over[3]]
        return Retry(unavailable, False, Refused(detail, [], "too_large"), seconds)
    if status == 404:
        return Refused(detail, body.errors, "not_found")
    if status == 413:
        return Refused(detail, body.errors, "too_large")
    if status in (400, 409, 422):
        return Refused(detail, body.errors)
    # A 503 from a proxy, or from a Tidepool that is stopping, can come after the batch was queued.
    is_busy = status == 503 and body.error is not None and STOPPING not in body.error
    error = error_for(status, detail, wait_seconds, "Correct the connection's `token`.")
    return Retry(error, may_be_written=not (is_busy or 300 <= status < 500))


def error_for(status: int, detail: str, wait_seconds: float, token_advice: str) -> PipelineError:
    if status >= 500 or status in (408, 429):
        return TransientError("tidepool_unavailable", detail, wait_seconds=wait_seconds)
    if status in (401, 403):
        return NeedsAction("token_refused", f"{detail} {token_advice}")
    if 300 <= status < 400:
        advice = "Redirects are not followed, so give the connection the final `url`."
        return NeedsAction("redirected", f"{detail} {advice}")
    advice = "This does not look like a response from Tidepool. Check the connection's `url`."
    return NeedsAction("unexpected_answer", f"{detail} {advice}")


def retry_after_seconds(header: str, now: datetime) -> float:
    """Reads a `Retry-After` of seconds or a date. Anything else gives 0."""
    try:
        if header.isdigit():
            return min(int(header), LONGEST_RETRY_AFTER_SECONDS)
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)
