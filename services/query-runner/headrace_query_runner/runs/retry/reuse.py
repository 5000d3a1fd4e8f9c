"""What a source's run takes from the run that it retries, and what it holds for its own retry."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.fanout import FanOut, HostResult, Target
from headrace_query_runner.fetch.kept import KeptHost, as_kept
from headrace_query_runner.fetch.members import located
from headrace_query_runner.runs.binding import BoundSource
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.runs.retry.fingerprints import fingerprints_of
from headrace_shared.models.internal.resolved import ResolvedSource
from headrace_shared.steps.base import offload


def reuse_result(run: LiveRun, identity: str) -> pa.Table | None:
    """The rows of an earlier run in which every host answered, such as a check's other source.

    Such a run holds no rows from before its steps, so they serve only an unchanged source.
    """
    same = (each for each in run.earlier if each.answered_in_full == identity)
    if (earlier := next((each for each in same if each.table is not None), None)) is None:
        return None
    record = earlier.record
    run.finished_hosts += [as_kept(host, record.id) for host in record.hosts]
    row_count = sum(host.row_count for host in record.hosts)
    run.count_rows = lambda: row_count
    run.update_progress(hosts_total=len(record.hosts))
    run.update_record(
        hosts=list(run.finished_hosts),
        window=record.window,
        fetched_columns=record.fetched_columns,
        steps=record.steps,
        rows_excluded=record.rows_excluded,
        request=run.record.request.model_copy(update={"merge": record.request.merge}),
    )
    run.set_notices(earlier.notices)
    run.exchanges, run.answered_in_full = earlier.exchanges, identity
    return earlier.table


async def fetch_the_rest(
    run: LiveRun,
    resolved: ResolvedSource,
    bound: BoundSource,
    fan_out: FanOut,
    budget: FetchBudget,
) -> list[HostResult]:
    """A result for each target, in their order. Only those with no kept rows are asked."""
    fleet = bound.fleet
    # Most runs neither retry nor lack a host, and never need these.
    fingerprints = cache(partial(fingerprints_of, resolved, bound))
    by_label = await _replay_kept_hosts(run, fingerprints, fleet.targets, budget)
    rest = replace(fleet, targets=[each for each in fleet.targets if each.label not in by_label])
    fetched = await fan_out.fetch(rest, budget, run.finished_hosts.append)
    by_label |= {result.outcome.host: result for result in fetched}
    results = [by_label[target.label] for target in fleet.targets]

    # A host that a cap cut short is asked again: the cap may have been raised, or memory freed.
    whole = [each for each in results if not (each.outcome.error or each.rows.stopped_at)]
    may_list_more = resolved.listing and not resolved.listing.is_complete
    if not (may_list_more or any(each.outcome.error for each in results)):
        run.answered_in_full = bound.identity if len(whole) == len(results) else None
    elif whole and run.origin:
        keys = await offload(len(results), fingerprints)
        run.kept_hosts = {keys[r.outcome.host]: KeptHost.of(r, run.record.id) for r in whole}
    return results


async def _replay_kept_hosts(
    run: LiveRun,
    fingerprints: Callable[[], Mapping[str, bytes]],
    targets: Sequence[Target],
    budget: FetchBudget,
) -> dict[str, HostResult]:
    # Taken all at once, as charging them to this run may evict the earlier one.
    kept = {key: host for earlier in run.earlier for key, host in earlier.kept_hosts.items()}
    if not kept:
        return {}

    def reusable() -> list[tuple[Target, KeptHost]]:
        """Only from a host that could be asked now. Hashing a large fleet takes a while."""
        found = ((each, kept.get(fingerprints()[each.label])) for each in targets)
        return [(target, host) for target, host in found if host and _is_allowed(target)]

    results = {
        target.label: host.replay(target, budget)
        for target, host in await asyncio.to_thread(reusable)
    }
    run.finished_hosts += [result.outcome for result in results.values()]
    return results


def _is_allowed(target: Target) -> bool:
    try:
        located(target.driver, target.connection, target.member)
    except HostError:
        return False
    return target.error is None
