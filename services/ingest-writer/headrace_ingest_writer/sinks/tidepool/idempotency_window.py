"""How long Tidepool remembers an idempotency key, and so how long a retry is safe. No I/O."""

from datetime import datetime, timedelta

from headrace_ingest_writer.sinks.batch import OpenAttempt

KEY_LIFETIME = timedelta(hours=24)
KEYS_PER_CREDENTIAL = 100_000
# The margins allow for clock skew, and for what happens between this check and Tidepool's.
TIME_MARGIN = timedelta(minutes=10)
KEYS_MARGIN = 5000


def why_key_may_be_forgotten(
    attempt: OpenAttempt, credential: str, now: datetime, timeout_seconds: float
) -> str | None:
    """None if Tidepool is sure to remember the key, provided that it wrote the batch."""
    if attempt.credential != credential:
        return "the connection's URL or token has changed since"
    if now + timedelta(seconds=timeout_seconds) + TIME_MARGIN >= attempt.sent_at + KEY_LIFETIME:
        return "Tidepool remembers a key for only 24 hours"
    if attempt.keys_since + KEYS_MARGIN >= KEYS_PER_CREDENTIAL:
        return f"Tidepool remembers only the last {KEYS_PER_CREDENTIAL:,} keys of a token"
    return None
