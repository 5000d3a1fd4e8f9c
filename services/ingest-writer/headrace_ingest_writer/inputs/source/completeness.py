"""Whether a run that failed, or is not complete, may be delivered, and how it is shown. No I/O."""

from headrace_ingest_writer.errors import NeedsAction, TransientError
from headrace_ingest_writer.models import LastRun
from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.pipelines import SourceMode
from headrace_shared.models.runs import RunRecord

# Anyone who sees the status reads these, so they cannot be the run's warnings, which quote rows.
_CAUSES: dict[IncompleteReason, str] = {
    "hosts_missing": "Some hosts did not answer.",
    "truncated": "There is more than the run took. Raise the source's `max_rows`, or ask for less.",
    "sampled": "It holds a sample or an estimate.",
    "skipped": "Part of the input was not read.",
    "mistyped": "Values that do not fit their column's type were read as null.",
    "unwatched": "The stream was not watched for all of the period. Wait, or shorten it.",
    "malformed": "Some messages or rows could not be read.",
    "values_lost": "Some values are null or changed, as they could not be kept.",
    "ambiguous": "The input can be read in more than one way.",
}
_MIXES_HOSTS = "The source's steps mix hosts, so every row depends on all of them."
_CONSEQUENCES: dict[SourceMode, str] = {
    "snapshot": "none of it was posted",
    "replace": "the table keeps what it holds",
    "incremental": "the cursor stays where it is",
}


class RunsOfPoll:
    """They are complete together if each is, apart from cuts that the poll went on from."""

    def __init__(self) -> None:
        self._first: LastRun | None = None
        self._faulty: LastRun | None = None
        self._reasons: dict[IncompleteReason, None] = {}
        self._missing: set[str] = set()
        self._cut: dict[str, LastRun] = {}

    def add(self, run: RunRecord) -> None:
        shown = LastRun(**run.model_dump(include=set(LastRun.model_fields)), hosts_missing=0)
        cut = {host.host: shown for host in run.hosts if host.truncated}
        reasons = [each for each in run.incomplete_reasons if each != "truncated" or not cut]
        if reasons or run.status in ("failed", "cancelled"):
            self._faulty = shown
        if self._first is None or not self._first.complete:
            self._first = shown
        self._reasons |= dict.fromkeys(reasons)
        self._missing |= {host.host for host in run.hosts if host.outcome != "answered"}
        self._cut |= cut

    def note_read_to_end(self, host: str) -> None:
        self._cut.pop(host, None)

    def summary(self) -> LastRun | None:
        """It names a run that has the cause, where there is one."""
        at_fault = self._faulty or next(iter(self._cut.values()), None)
        if (named := at_fault or self._first) is None:
            return None
        reasons = self._reasons | dict.fromkeys(["truncated"] if self._cut else [])
        together = {"incomplete_reasons": list(reasons), "hosts_missing": len(self._missing)}
        return named.model_copy(update={"complete": at_fault is None, **together})


def answered(run: RunRecord) -> list[str]:
    return [host.host for host in run.hosts if host.outcome == "answered"]


def require_deliverable(run: RunRecord, mode: SourceMode, *, mixes_hosts: bool) -> None:
    """Raises an error for a cause that passes by itself, and it for any other."""
    if run.status in ("failed", "cancelled"):
        cause = run.error.detail if run.error else "It was cancelled."
        outcomes = {host.outcome for host in run.hosts}
        is_away = "unreachable" in outcomes and "answered" not in outcomes
        raise (TransientError if is_away else NeedsAction)(
            "run_failed", f"The source's run failed. {cause}"
        )
    tolerated = set() if mixes_hosts else _tolerated(run, mode)
    if reasons := [reason for reason in run.incomplete_reasons if reason not in tolerated]:
        causes = [_CAUSES[reason] for reason in reasons] + [_MIXES_HOSTS] * mixes_hosts
        raise (TransientError if _passing(run).issuperset(reasons) else NeedsAction)(
            "run_incomplete",
            f"The source's run was not complete ({', '.join(reasons)}), so {_CONSEQUENCES[mode]}. "
            f"{' '.join(causes)} See the run in `last_run`.",
        )


def _tolerated(run: RunRecord, mode: SourceMode) -> set[IncompleteReason]:
    match mode:
        case "snapshot":
            return {"hosts_missing", "sampled", "skipped"}
        case "replace":
            return set()
        case "incremental":  # each host's cursor stays before the rows that it did not give
            is_cut = any(host.truncated for host in run.hosts)
            return {"hosts_missing", "truncated"} if is_cut else {"hosts_missing"}


def _passing(run: RunRecord) -> set[IncompleteReason]:
    passing: set[IncompleteReason] = {
        "hosts_missing",
        "sampled",
        "skipped",
        "mistyped",
        "unwatched",
    }
    # A bad message leaves a stream's window in time, but a bad row stays in its file.
    return passing | {"malformed"} if run.window else passing
