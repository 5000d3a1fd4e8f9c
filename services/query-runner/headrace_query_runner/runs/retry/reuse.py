"""What a source's run takes from the run that it retries, and what it holds for its own retry."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.fanout import FanOut, FleetRequest, HostResult, Target
from headrace_query_runner.fetch.kept import KeptHost, as_kept
from headrace_query_runner.fetch.members import located
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.runs.retry.fingerprints import Fingerprints


async def reuse_result(
    run: LiveRun, fingerprints: Fingerprints, fleet: FleetRequest
) -> pa.Table | None:
    """The rows of an earlier run in which every host answered, such as a check's other source.

    Such a run holds no rows from before its steps, so they serve only an unchanged source.
    """
    same = (each for each in run.earlier if each.result_fingerprint == fingerprints.result)
    earlier = next((each for each in same if each.table is not None), None)
    if earlier is None or len(await _still_allowed(fleet.targets)) < len(fleet.targets):
        return None
    if earlier.table is None:  # evicted just now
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
    run.exchanges, run.result_fingerprint = earlier.exchanges, fingerprints.result
    return earlier.table


async def fetch_the_rest(
    run: LiveRun,
    fingerprints: Fingerprints,
    fan_out: FanOut,
    fleet: FleetRequest,
    budget: FetchBudget,
    *,
    are_all_listed: bool,
) -> list[HostResult]:
    """A result for each target, in their order. Only those with no kept rows are asked.

    Without `are_all_listed`, a retry may find more members, so these rows are kept for it too.
    """
    by_label = await _replay_kept_hosts(run, fingerprints, fleet, budget)
    rest = replace(fleet, targets=[each for each in fleet.targets if each.label not in by_label])
    fetched = await fan_out.fetch(rest, budget, run.finished_hosts.append)
    by_label |= {result.outcome.host: result for result in fetched}
    results = [by_label[target.label] for target in fleet.targets]

    # A host that a cap cut short is asked again: the cap may have been raised, or memory freed.
    whole = [each for each in results if not (each.outcome.error or each.rows.stopped_at)]
    if not are_all_listed or any(each.outcome.error for each in results):
        run.kept_hosts = {
            fingerprints.hosts[each.outcome.host]: KeptHost.of(each, run.record.id)
            for each in whole
        }
    elif len(whole) == len(results):
        run.result_fingerprint = fingerprints.result
    return results


async def _replay_kept_hosts(
    run: LiveRun, fingerprints: Fingerprints, fleet: FleetRequest, budget: FetchBudget
) -> dict[str, HostResult]:
    # Taken all at once, as charging them to this run may evict the earlier one.
    kept = {key: host for earlier in run.earlier for key, host in earlier.kept_hosts.items()}
    answered = [each for each in fleet.targets if fingerprints.hosts[each.label] in kept]
    results = {
        target.label: kept[fingerprints.hosts[target.label]].replay(target, budget)
        for target in await _still_allowed(answered)
    }
    run.finished_hosts += [result.outcome for result in results.values()]
    return results


async def _still_allowed(targets: Sequence[Target]) -> list[Target]:
    """Rows are kept only from a host that could be asked now. A long `allowed_hosts` is slow."""
    return await asyncio.to_thread(list, filter(_is_allowed, targets)) if targets else []


def _is_allowed(target: Target) -> bool:
    try:
        located(target.driver, target.connection, target.member)
    except HostError:
        return False
    return target.error is None
