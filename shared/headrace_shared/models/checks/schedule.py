"""When a check runs, and whom it tells."""

import base64
from datetime import datetime
from typing import Literal

from pydantic import Field, HttpUrl, SecretStr, field_validator

from headrace_shared.models.base import UNREADABLE, Model, TimeZone
from headrace_shared.models.checks.compare import Verdict
from headrace_shared.models.cron import Cron
from headrace_shared.models.sources.parameters import Values

SECRET_PREFIX = "whsec_"


def signing_key(secret: SecretStr) -> bytes:
    """Decodes Standard Webhooks' form, `whsec_` and base64. Any other text is used as it is."""
    text = secret.get_secret_value()
    if text.startswith(SECRET_PREFIX):
        return base64.b64decode(text.removeprefix(SECRET_PREFIX), validate=True)
    return text.encode()


class Schedule(Model):
    cron: Cron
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
