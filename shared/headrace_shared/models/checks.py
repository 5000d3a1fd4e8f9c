"""A check: sources that run together, how to compare them, and when."""

import base64
from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, HttpUrl, SecretStr, field_validator, model_validator

from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import (
    UNREADABLE,
    Document,
    Model,
    Name,
    SecretsSet,
    ShortText,
    TimeZone,
)
from headrace_shared.models.runs import Comparison, RunRecord, Verdict
from headrace_shared.models.sources.parameters import Values
from headrace_shared.models.sources.source import Source, SourceOrCopy

MAX_SOURCES = 20
MAX_COMPARED_COLUMNS = 200
SECRET_PREFIX = "whsec_"
_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class ComparedValue(Model):
    column: ShortText
    aggregate: Literal["sum", "count", "min", "max", "avg", "distinct"] | None = None
    """Aggregates each key's rows before comparing. `count` and `distinct` ignore nulls."""
    tolerance: float | None = Field(None, ge=0, le=10**18)
    """The largest difference that is still a match."""
    relative_tolerance: float | None = Field(None, ge=0, le=1)
    """A tolerance as a share of the larger value: 0.01 is 1%. Either tolerance is enough."""


class Compare(Model):
    keys: list[ShortText] = Field([], max_length=MAX_COMPARED_COLUMNS)
    """The columns that rows are matched on. With none, all of a source's rows form one key."""
    values: list[ComparedValue] = Field([], max_length=MAX_COMPARED_COLUMNS)

    @property
    def expects_one_row_a_key(self) -> bool:
        return not self.values or any(value.aggregate is None for value in self.values)

    @model_validator(mode="after")
    def _compares_each_thing_once(self) -> Self:
        if not self.keys and not self.values:
            raise ValueError("Give `keys`, `values` or both")
        if len(set(self.keys)) < len(self.keys):
            raise ValueError("Name each of the `keys` once")
        if len({(value.column, value.aggregate) for value in self.values}) < len(self.values):
            raise ValueError("Two of the `values` have the same column and aggregate. Remove one")
        return self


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
    """The URL to call when the verdict changes. Stored as a secret, as it may contain a token."""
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


class Check(Document):
    sources: dict[Name, SourceOrCopy] = Field(min_length=1, max_length=MAX_SOURCES)
    compare: Compare | None = None
    schedule: Schedule | None = None
    secrets_set: SecretsSet = []
    """The secrets that have a value. A `PUT` keeps a secret that it omits, and null clears one."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.compare and len(self.sources) < 2:
            raise ValueError("`compare` needs two or more sources. Add a source, or remove it")
        if self.schedule and self.schedule.webhook and not self.compare:
            raise ValueError(
                "`schedule.webhook` reports a verdict, which needs `compare`. Add that, or set the "
                "webhook to null"
            )
        sources = {name: each for name, each in self.sources.items() if isinstance(each, Source)}
        if self.schedule and len(sources) == len(self.sources):  # else, after copies are resolved
            _require_values_for(sources, self.schedule.values)
        return self


def _require_values_for(sources: dict[str, Source], values: Values) -> None:
    """Checked on saving, because nobody can correct the values when the schedule fires."""
    declared = {name for source in sources.values() for name, _ in source.run_parameters()}
    unknown = sorted(values.keys() - declared)
    if unknown and all(source.is_written_out() for source in sources.values()):
        raise ValueError(f"`schedule.values` has '{unknown[0]}', which no source declares")
    for label, source in sources.items():
        for name, parameter in source.run_parameters():
            if name not in values and not parameter.has_default:
                raise ValueError(f"`schedule.values` needs '{name}', for the source '{label}'")
            try:
                parameter.accept(values.get(name, parameter.default), datetime.now(UTC))
            except ValueError as error:
                raise ValueError(f"In `schedule.values.{name}`: {error}") from None


class VerdictChange(Model):
    """The body of a webhook call. It has counts and codes, and no data from any row."""

    type: Literal["check.verdict_changed"] = "check.verdict_changed"
    check: str
    verdict: Verdict
    previous_verdict: Verdict | None
    """Null at the first scheduled run."""
    run_id: str
    started_at: datetime
    comparison: Comparison
    incomplete_reasons: list[IncompleteReason]
    error_code: str | None
    """Set when the run failed."""

    @classmethod
    def of(cls, run: RunRecord, previous_verdict: Verdict | None) -> Self:
        assert run.check and run.comparison
        return cls(
            check=run.check,
            verdict=run.comparison.verdict,
            previous_verdict=previous_verdict,
            run_id=run.id,
            started_at=run.started_at,
            comparison=run.comparison,
            incomplete_reasons=run.incomplete_reasons,
            error_code=run.error.code if run.error else None,
        )


class CheckStatus(Model):
    """The state of a check's schedule. Without a schedule, every field is null or zero."""

    next_run_at: datetime | None = None
    last_run_id: str | None = None
    verdict: Verdict | None = None
    """The verdict of the last scheduled run."""
    webhook_calls_pending: int = 0
    webhook_error: str | None = None
    """Why the last webhook call failed. Null after a call succeeds."""
