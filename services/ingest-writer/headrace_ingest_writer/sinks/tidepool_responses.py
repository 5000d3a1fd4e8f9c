"""What each of Tidepool's answers to a write means, with no I/O."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

import msgspec

from headrace_ingest_writer.errors import NeedsAction, PipelineError, TransientError
from headrace_ingest_writer.mapping.mapper import RowProblem

PROBLEMS_QUOTED = 3
QUOTED_CHARACTERS = 300
LONGEST_RETRY_AFTER_SECONDS = 3600
KEY_IN_FLIGHT = "still being processed"
STOPPING = "shutting down"
OVER_NEW_VALUES = re.compile(r"would get (\d+) new values; .* may add (\d+)/(s|min|h)$")
PERIOD_SECONDS = {"s": 1, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Written:
    """By this request, or by an earlier one with the same key."""


@dataclass(frozen=True)
class Refused:
    """Final: these bytes are never sent again."""

    detail: str
    problems: list[RowProblem]
    reason: Literal["rows", "too_large", "not_found", "key_in_flight"] = "rows"


@dataclass(frozen=True)
class Deadline:
    """What an answer amounts to once a batch has been getting it for this long."""

    seconds: float
    refusal: Refused


@dataclass(frozen=True)
class NotNow:
    """The same key and bytes are to be sent again."""

    setback: PipelineError
    may_have_landed: bool
    deadline: Deadline | None = None


Answer = Written | Refused | NotNow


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


def answer_to_write(
    status: int, body: ReplyBody, heading: str, wait_seconds: float, in_flight_seconds: float
) -> Answer:
    """`heading` names the server, the table and the status."""
    if status == 200 and body.written is not None:
        return Written()
    detail = f"{heading}: {body.summary()}."
    outage = TransientError("tidepool_unavailable", detail, wait_seconds=wait_seconds)
    if status == 409 and KEY_IN_FLIGHT in (body.error or ""):
        return NotNow(
            outage, True, Deadline(in_flight_seconds, Refused(detail, [], "key_in_flight"))
        )
    if status == 429 and (over := OVER_NEW_VALUES.search(body.error or "")):
        # The limit is on all columns, and only the one with the most is named. So a batch that
        # seems to fit shows that it does not by being refused once the allowance has refilled.
        seconds = 0 if int(over[1]) > int(over[2]) else PERIOD_SECONDS[over[3]]
        return NotNow(outage, False, Deadline(seconds, Refused(detail, [], "too_large")))
    if status == 404:
        return Refused(detail, body.errors, "not_found")
    if status == 413:
        return Refused(detail, body.errors, "too_large")
    if status in (400, 409, 422):
        return Refused(detail, body.errors)
    # A proxy's 503, or that of a Tidepool that is stopping, can come after the batch was queued.
    is_busy = status == 503 and body.error is not None and STOPPING not in body.error
    was_turned_away = is_busy or 300 <= status < 500
    setback = setback_for(status, detail, wait_seconds, "Correct the connection's `token`.")
    return NotNow(setback, may_have_landed=not was_turned_away)


def setback_for(
    status: int, detail: str, wait_seconds: float, cure_for_token: str
) -> PipelineError:
    if status >= 500 or status in (408, 429):
        return TransientError("tidepool_unavailable", detail, wait_seconds=wait_seconds)
    if status in (401, 403):
        return NeedsAction("token_refused", f"{detail} {cure_for_token}")
    if 300 <= status < 400:
        cure = "Redirects are not followed, so give the connection the final `url`."
        return NeedsAction("redirected", f"{detail} {cure}")
    cure = "That is not an answer of Tidepool's. Check the connection's `url`."
    return NeedsAction("unexpected_answer", f"{detail} {cure}")


def retry_after_seconds(header: str, now: datetime) -> float:
    """Seconds or, from a proxy, a date. Anything else counts as no header."""
    try:
        if header.isdigit():
            return min(int(header), LONGEST_RETRY_AFTER_SECONDS)
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)
