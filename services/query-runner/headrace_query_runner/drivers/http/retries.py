"""How long to wait when a server asks for it."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

MOST_RETRIES = 6
FIRST_WAIT_SECONDS = 0.25


def wait_seconds(retry_after: str | None, retries_made: int, now: datetime) -> float:
    """`Retry-After` is seconds or a date. Without one that can be read, each wait is doubled."""
    asked = (retry_after or "").strip()
    if asked.isascii() and asked.replace(".", "", 1).isdigit():
        return float(asked)
    try:
        moment = parsedate_to_datetime(asked)
    except (ValueError, OverflowError):
        return FIRST_WAIT_SECONDS * 2.0**retries_made
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds(), 0)
