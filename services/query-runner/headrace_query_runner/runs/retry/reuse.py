"""What a source's run takes from the run that it retries, and what it holds for its own retry."""

from dataclasses import replace

import pyarrow as pa

from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.fanout import FanOut, FleetRequest, HostResult
from headrace_query_runner.fetch.kept import KeptHost, as_kept
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.runs.retry.fingerprints import Fingerprints


def reuse_result(run: LiveRun, fingerprints: Fingerprints) -> pa.Table | None:
    """The rows of an earlier run in which every host answered, such as a check's other source.

    Such a run holds no rows from before its steps, so they serve only an unchanged source.
    """
    same = (each for each in run.earlier if each.result_fingerprint == fingerprints.result)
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
    run.exchanges, run.result_fingerprint = earlier.exchanges, fingerprints.result
    return earlier.table


async def fetch_the_rest(
    run: LiveRun,
    fingerprints: Fingerprints,
    fan_out: FanOut,
    fleet: FleetRequest,
    budget: FetchBudget,
) -> list[HostResult]:
    """A result for each target, in their order. Only those with no kept rows are asked."""
    by_label = _replay_kept_hosts(run, fingerprints, fleet, budget)
    rest = replace(fleet, targets=[each for each in fleet.targets if each.label not in by_label])
    fetched = await fan_out.fetch(rest, budget, run.finished_hosts.append)
    by_label |= {result.outcome.host: result for result in fetched}
    results = [by_label[target.label] for target in fleet.targets]

    # A host that a cap cut short is asked again: the cap may have been raised, or memory freed.
    whole = [each for each in results if not (each.outcome.error or each.rows.stopped_at)]
    if len(whole) == len(results):
        run.result_fingerprint = fingerprints.result
    elif any(each.outcome.error for each in results):
        run.kept_hosts = {
            key: KeptHost.of(each, run.record.id)
            for each in whole
            if (key := fingerprints.hosts.get(each.outcome.host))
        }
    return results


def _replay_kept_hosts(
    run: LiveRun, fingerprints: Fingerprints, fleet: FleetRequest, budget: FetchBudget
) -> dict[str, HostResult]:
    # Taken all at once, as charging them to this run may evict the earlier one.
    kept = {key: host for earlier in run.earlier for key, host in earlier.kept_hosts.items()}
    results = {
        target.label: host.replay(target, budget)
        for target in fleet.targets
        if (host := kept.get(fingerprints.hosts.get(target.label, b"")))
    }
    run.finished_hosts += [result.outcome for result in results.values()]
    return results
