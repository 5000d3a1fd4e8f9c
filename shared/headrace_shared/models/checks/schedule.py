"""When a check runs, and whom it tells."""

import base64
from datetime import UTC, datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, HttpUrl, SecretStr, field_validator

from headrace_shared.models.base import (
    UNREADABLE,
    Model,
    ShortText,
    TimeZone,
)
from headrace_shared.models.checks.compare import Verdict
from headrace_shared.models.sources.parameters import Values

SECRET_PREFIX = "whsec_"
_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def next_time(cron: str, time_zone: str, after: datetime) -> datetime:
    """When the expression next fires, in UTC. Raises `ValueError` for the user.

    As in Debian's cron, a time skipped by daylight saving fires right after the jump, and a
    repeated time fires only the first time.
    """
    local = after.astimezone(ZoneInfo(time_zone))
    try:
        times = (time.astimezone(UTC) for time in CronSim(_SHORT_FORMS.get(cron, cron), local))
        # During a repeated hour, the library offers that hour's first pass again.
        return next(time for time in times if time > after)
    except (CronSimError, ValueError) as error:
        raise ValueError(
            f"{error}. Give minute, hour, day, month and weekday, as in '0 6 * * 1-5'"
        ) from None
    except StopIteration:
        raise ValueError("No date matches this cron expression") from None


def _fires(cron: str) -> str:
    next_time(cron, "UTC", datetime.now(UTC))
    return cron


def signing_key(secret: SecretStr) -> bytes:
    """Decodes Standard Webhooks' form, `whsec_` and base64. Any other text is used as it is."""
    text = secret.get_secret_value()
    if text.startswith(SECRET_PREFIX):
        return base64.b64decode(text.removeprefix(SECRET_PREFIX), validate=True)
    return text.encode()


class Schedule(Model):
    cron: Annotated[ShortText, AfterValidator(_fires)]
    """Minute, hour, day, month and weekday, such as `0 6 * * *`."""
    time_zone: TimeZone | None = None
    """The zone for `cron` and the run. By default, UTC for `cron`, and each connection's zone."""
    values: Values = {}
    webhook: SecretStr | None = None
    """The URL to call on a new verdict or new differences. A secret, as it may contain a token."""
    webhook_format: Literal["json", "slack"] = "json"
    """`slack` posts a readable message, in the form that Slack's incoming webhooks take."""
    notify_after_runs: int = Field(1, ge=1, le=1000)
    """How many scheduled runs in a row must show a change before the webhook is called."""
    webhook_secret: SecretStr | None = Field(None, max_length=1024)
    """The key that signs the webhook's calls."""

    @field_validator("webhook")
    @classmethod
    def _is_http_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None or url.get_secret_value() == UNREADABLE:
            return url
        try:
            return SecretStr(str(HttpUrl(url.get_secret_value())))
        except ValueError:
            raise ValueError("Give an address that starts with https:// or http://") from None

    @field_validator("webhook_secret")
    @classmethod
    def _is_a_key(cls, secret: SecretStr | None) -> SecretStr | None:
        try:
            if secret is None or signing_key(secret):
                return secret
        except ValueError:
            pass
        raise ValueError(f"Give a long random text, or '{SECRET_PREFIX}' and a key in base64")


class CheckStatus(Model):
    """The state of a check's schedule. Without a schedule, every field is null or zero."""

    next_run_at: datetime | None = None
    last_run_id: str | None = None
    verdict: Verdict | None = None
    """The verdict of the last scheduled run."""
    webhook_calls_pending: int = 0
    webhook_error: str | None = None
    """Why the last webhook call failed. Null after a call succeeds."""
