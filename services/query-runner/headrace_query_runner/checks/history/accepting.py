"""Finds the difference that a user asks to accept, as it stood in a run."""

from collections.abc import Mapping

from headrace_query_runner.checks.history.differences import Entries
from headrace_query_runner.checks.history.run_history import microseconds
from headrace_query_runner.checks.history.store import ShownRun, TrackStore
from headrace_query_runner.checks.history.tracks import Basis
from headrace_query_runner.checks.history.written_keys import read_key
from headrace_shared.core.errors import Conflict
from headrace_shared.models.base import Scalar


async def difference_in(
    run: ShownRun, key: Mapping[str, Scalar], basis: Basis, tracks: TrackStore
) -> Entries:
    """It reads only fingerprints, so the run's rows need not be in memory.

    Only a track's latest differences are stored. One that was first seen no later than `run` has
    not changed since, and so is as that run showed it.
    """
    [fingerprint] = basis.fingerprinter.of(read_key(key, run.key_columns), 1).tolist()
    stored = await tracks.load(run.track_id, basis, only_key=fingerprint)
    entries: Entries = stored.known.entries[stored.known.entries["key"] == fingerprint]
    is_latest = stored.as_of == run.as_of
    if not len(entries) and fingerprint >= stored.known.cutoff:
        raise Conflict(
            "The check has more differences than Headrace remembers, and this key is not among "
            "those that it does. Fix some of them first.",
            code="not_remembered",
        )
    if not len(entries):
        raise Conflict(
            "This key is not duplicated, missing or different in the latest run with these "
            "parameter values. Give the key as it is in that run's rows.",
            code="not_a_difference",
        )
    if is_latest and not len(entries := entries[~entries["is_carried"]]):
        raise Conflict(
            "The latest run could not verify this key, as a source was incomplete. Run the check "
            "again, or give the `run_id` of a run that showed the difference.",
            code="not_a_difference",
        )
    if not len(entries := entries[entries["seen_at"] <= microseconds(run.as_of)]):
        raise Conflict(
            "This difference has appeared or changed since that run. Look at the latest run, and "
            "accept it there.",
            code="difference_changed",
        )
    return entries
