"""Whether an incomplete run may be delivered, and how the status shows it. No I/O."""

from headrace_ingest_writer.errors import NeedsAction, TransientError
from headrace_ingest_writer.models import LastRun
from headrace_shared.core.notices import Code, IncompleteReason
from headrace_shared.models.pipelines import SourceMode
from headrace_shared.models.runs import RunRecord

# The run's own warnings can quote rows, so the status shows these instead.
_CAUSES: dict[IncompleteReason, str] = {
    "hosts_missing": "Some hosts did not answer.",
    "truncated": "The rows were truncated. Raise the source's `max_rows`, or select fewer.",
    "sampled": "It holds a sample or an estimate.",
    "skipped": "Part of the input was not read.",
    "mistyped": "Values that do not fit their column's type were read as null.",
    "unwatched": "The stream was not watched for all of the period. Wait, or shorten it.",
    "malformed": "Some messages or rows could not be read.",
    "values_lost": "Some values are null or changed, as they could not be kept.",
    "ambiguous": "The input can be read in more than one way.",
}
_MIXES_HOSTS = "A join, `combine` or steps mix hosts here, so every row depends on all of them."
_CONSEQUENCES: dict[SourceMode, str] = {
    "snapshot": "none of it was posted",
    "replace": "the table keeps what it holds",
    "incremental": "the cursor stays where it is",
}


class PollRuns:
    """Combines a poll's runs. A truncated host is complete once later runs have read the rest."""

    def __init__(self) -> None:
        self._first: LastRun | None = None
        self._faulty: LastRun | None = None
        self._reasons: dict[IncompleteReason, None] = {}
        self._missing: set[str] = set()
        self._truncated: dict[str, LastRun] = {}

    def add(self, run: RunRecord) -> None:
        shown = LastRun(**run.model_dump(include=set(LastRun.model_fields)), hosts_missing=0)
        truncated = {host.host: shown for host in run.hosts if host.truncated}
        reasons = [each for each in run.incomplete_reasons if each != "truncated" or not truncated]
        if reasons or run.status in ("failed", "cancelled"):
            self._faulty = shown
        if self._first is None or not self._first.complete:
            self._first = shown
        self._reasons |= dict.fromkeys(reasons)
        self._missing |= {host.host for host in run.hosts if host.outcome != "answered"}
        self._truncated |= truncated

    def note_read_to_end(self, host: str) -> None:
        self._truncated.pop(host, None)

    def summary(self) -> LastRun | None:
        """If the poll is incomplete, the summary has the id of a run that shows why."""
        at_fault = self._faulty or next(iter(self._truncated.values()), None)
        if (named := at_fault or self._first) is None:
            return None
        reasons = self._reasons | dict.fromkeys(["truncated"] if self._truncated else [])
        together = {"incomplete_reasons": list(reasons), "hosts_missing": len(self._missing)}
        return named.model_copy(update={"complete": at_fault is None, **together})


def answered(run: RunRecord) -> list[str]:
    return [host.host for host in run.hosts if host.outcome == "answered"]


def require_deliverable(run: RunRecord, mode: SourceMode, *, mixes_hosts: bool) -> None:
    """Raises `TransientError` if the cause can go away by itself, or else `NeedsAction`."""
    if run.status in ("failed", "cancelled"):
        cause = run.error.detail if run.error else "It was cancelled."
        raise (TransientError if _is_unreachable(run) else NeedsAction)(
            "run_failed", f"The source's run failed. {cause}"
        )
    tolerated = set() if mixes_hosts else _tolerated(run, mode)
    if reasons := [reason for reason in run.incomplete_reasons if reason not in tolerated]:
        causes = [_CAUSES[reason] for reason in reasons] + [_MIXES_HOSTS] * mixes_hosts
        raise (TransientError if _transient(run).issuperset(reasons) else NeedsAction)(
            "run_incomplete",
            f"The source's run was not complete ({', '.join(reasons)}), so {_CONSEQUENCES[mode]}. "
            f"{' '.join(causes)} See the run in `last_run`.",
        )


def _is_unreachable(run: RunRecord) -> bool:
    """Whether the source, an input or a member query has hosts down and none that answer."""
    if Code.MEMBERS_UNREACHABLE in run.warning_codes:
        return True
    down = [host for host in run.hosts if host.outcome == "unreachable"]
    # The hosts of a nested join's inputs all have one `source`, but its error is the failed one's.
    if run.error and any(host.error and host.error.code == run.error.code for host in down):
        return True
    return bool({h.source for h in down} - {h.source for h in run.hosts if h.outcome == "answered"})


def _tolerated(run: RunRecord, mode: SourceMode) -> set[IncompleteReason]:
    match mode:
        case "snapshot":
            return {"hosts_missing", "sampled", "skipped"}
        case "replace":
            return set()
        case "incremental":  # no host's cursor advances past rows that it did not return
            is_truncated = any(host.truncated for host in run.hosts)
            return {"hosts_missing", "truncated"} if is_truncated else {"hosts_missing"}


def _transient(run: RunRecord) -> set[IncompleteReason]:
    transient: set[IncompleteReason] = {
        "hosts_missing",
        "sampled",
        "skipped",
        "mistyped",
        "unwatched",
    }
    # A bad message leaves a stream's window in time, but a bad row stays in its file.
    return transient | {"malformed"} if run.window else transient
