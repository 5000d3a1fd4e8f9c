"""Asking for a run, and its record."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import Model, Name, TimeZone
from headrace_shared.models.results import Column, Failure, Window
from headrace_shared.models.sources.parameters import Values
from headrace_shared.models.sources.source import SourceOrReference

RunStatus = Literal["running", "succeeded", "partial", "failed", "cancelled"]
Verdict = Literal["match", "mismatch", "inconclusive"]
Outcome = Literal["answered", "unreachable", "failed"]

RECORD_METADATA_KEY = b"headrace.run"
"""Where the Arrow schema of an internal run's reply holds its record, as JSON."""


class RunRequest(Model):
    """Exactly one of `source` and `check`."""

    source: SourceOrReference | None = None
    check: Name | None = None
    values: Values = {}
    time_zone: TimeZone | None = None
    """Governs the hosts' sessions, dates, filters and steps. By default, the connection's."""
    limit: int | None = Field(None, ge=0, le=10**12)
    """How many rows the reply holds. By default, all. `rows_omitted` counts the rest."""
    only_hosts: list[str] | None = Field(None, min_length=1)
    """Ask only these members, named as in `hosts`. `complete` then speaks of them alone."""
    max_age_seconds: float | None = Field(None, ge=0, le=10**9)
    """Share a run of the same definition and values that is this young, or still under way."""
    require_complete: bool = False
    """Answer 424 for anything less."""

    @model_validator(mode="after")
    def _runs_one_thing(self) -> Self:
        if (self.source is None) == (self.check is None):
            raise ValueError("Give exactly one of `source` and `check`")
        return self


class InternalRunRequest(RunRequest):
    values_by_host: dict[str, Values] = {}
    """Values that differ from host to host, such as a pipeline's cursors."""


class HostOutcome(Model):
    host: str
    """Its label, as in `_source`. With no collection, the connection's name."""
    source: str | None = Field(None, exclude_if=lambda name: name is None)
    """Only in a check's run: which of its sources asked this host."""
    outcome: Outcome
    row_count: int
    """The rows that the run took from it, before any step."""
    truncated: bool = False
    """It had more rows than the run could take."""
    duration_ms: int
    error: Failure | None
    time_zone: str | None = None
    """The zone that its query ran in. Null for a system that has none."""


class StepCount(Model):
    step: str
    rows_in: int
    rows_out: int
    values_nulled: int | None = Field(None, exclude_if=lambda count: count is None)
    """Only for a step that asks for null: the values that it could not convert or map."""


class Comparison(Model):
    """Counted in keys."""

    verdict: Verdict
    matched: int
    different: int
    missing: int
    unknown: int
    duplicate_keys: int


class SentRequest(Model):
    """What a run asked for. It is filled in before any host is dialled."""

    connection: dict[str, Any] | None = None
    """Its name and type. Admins also see its other fields, with `***` for each secret."""
    query: str | dict[str, Any] | None = None
    """As the driver sent it, with placeholders for the values."""
    bound: list[Any] = []
    """The values of those placeholders, in order."""
    values: dict[str, Any] = {}
    """Each parameter and variable, after defaults, relative dates and recodes."""
    time_zone: str = "UTC"
    """Where `today` is, and the zone of the steps. `local` means each host's own."""
    only_hosts: list[str] | None = None


class RunProgress(Model):
    stage: Literal["fetching", "shaping", "comparing"] = "fetching"
    hosts_total: int = 0
    hosts_done: int = 0
    rows_fetched: int = 0


class RunRecord(Model):
    id: str
    source: str | None = None
    """The saved source that ran, if any."""
    check: str | None = None
    author: str
    status: RunStatus
    complete: bool
    """True only when the run succeeded and `incomplete_reasons` is empty."""
    incomplete_reasons: list[IncompleteReason] = []
    started_at: datetime
    duration_ms: int | None = None
    error: Failure | None = None
    warnings: list[str] = []
    """A user with only `view` gets the meaning of each of `warning_codes`."""
    warning_codes: list[str] = []
    """The kinds of notice that the warnings come from, each once."""
    columns: list[Column] = []
    fetched_columns: list[Column] = []
    """The columns before any step. They are here even when a step then failed."""
    row_count: int = 0
    rows_excluded: int = 0
    hosts: list[HostOutcome] = []
    hosts_omitted: int = Field(0, exclude_if=lambda count: not count)
    """Only when `max_hosts` left some out of `hosts`: how many."""
    steps: list[StepCount] = []
    request: SentRequest = SentRequest()
    window: Window | None = None
    comparison: Comparison | None = None
    source_runs: dict[str, str] = {}
    """In a check's run, the id of each source's own run."""


class Run(RunRecord):
    rows_omitted: int = 0
    """The run's rows that are not in `rows`. They do not make it incomplete."""
    rows: list[list[Any]] = []
    """All rows, or the first `limit`, each in the order of `columns`."""


class RunRows(Model):
    columns: list[Column]
    complete: bool
    incomplete_reasons: list[IncompleteReason]
    rows_omitted: int
    """The run's rows that `offset` and `limit` left out, before and after these."""
    rows: list[list[Any]]


class Exchange(Model):
    """Secrets and cookies are redacted."""

    method: str
    url: str
    """From the connection's base URL on."""
    request_headers: dict[str, str]
    """The query's own. Those of the connection have `***` for a value."""
    request_body: str | None = None
    status: int
    headers: dict[str, str]
    body: str
    body_truncated: bool


class Exchanges(Model):
    items: list[Exchange] = []
    """The first few and the last, in order. Empty for a driver other than REST and GraphQL."""
    count: int = 0
    """How many there were."""
