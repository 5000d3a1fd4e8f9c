"""Puts the hosts' results in one table, and works out what they mean for the run."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.fetch.fanout import HostResult
from headrace_query_runner.fetch.union import union
from headrace_shared.core.notices import Code, Notice, first_failure, name_hosts

# Up to these sizes, the union takes less time than handing it to a thread, which may be busy.
INLINE_HOSTS, INLINE_ROWS = 16, 10_000


async def union_of(
    results: list[HostResult], notices: Sequence[Notice], *, is_fleet: bool
) -> tuple[pa.Table, list[Notice]]:
    """All rows, and `notices` with the union's added. Raises `RunFailed` if no host answered."""
    require_an_answer(results, notices)
    tables = {each.outcome.host: each.rows.tables for each in results}
    if len(results) <= INLINE_HOSTS and sum(r.rows.row_count for r in results) <= INLINE_ROWS:
        return union(tables, notices, tagged=is_fleet)
    return await asyncio.to_thread(union, tables, notices, tagged=is_fleet)


def host_notices(results: list[HostResult], *, is_fleet: bool, is_subset: bool) -> list[Notice]:
    """`is_subset` says that the request chose some of the hosts, with `only_hosts`."""
    has_errors = any(result.outcome.error for result in results)
    notices = [Notice(Code.HOST_MISSING, "")] if has_errors or not results else []
    caps = dict.fromkeys(result.rows.stopped_at for result in results if result.rows.stopped_at)
    notices += [
        Notice(Code.MORE_ROWS, f"There are more rows. The fetch stopped at {cap}.") for cap in caps
    ]
    hosts_by_notice = defaultdict(list)
    for result in results:
        for notice in result.rows.notices:
            hosts_by_notice[notice].append(result.outcome.host)
    notices += [
        replace(notice, text=f"On {name_hosts(hosts)}: {notice.text}")
        if is_fleet and notice.text
        else notice
        for notice, hosts in hosts_by_notice.items()
    ]
    return notices + _shard_notices(results, expects_all=not (is_subset or has_errors))


def _shard_notices(results: list[HostResult], *, expects_all: bool) -> list[Notice]:
    """A cluster's rows are complete when each of its shards has answered once."""
    shards = {each.outcome.host: each.rows.shard for each in results if each.rows.shard}
    counts = Counter(shard.id for shard in shards.values())
    if repeating := [host for host, shard in shards.items() if counts[shard.id] > 1]:
        cause = f"{name_hosts(repeating)} hold the same rows of a cluster, which would count twice."
        return [Notice(Code.SHARD_REPEATED, f"{cause} List each primary once, and no replica.")]
    every = frozenset[str]().union(*(shard.among for shard in shards.values()))
    if expects_all and (missing := every - counts.keys()):
        cause = f"{len(missing)} of the cluster's {len(every)} primaries were not queried."
        return [Notice(Code.PART_SKIPPED, f"{cause} Fan out to a collection of them all.")]
    return []


def require_an_answer(results: Sequence[HostResult], notices: Sequence[Notice]) -> None:
    """Raises `RunFailed` unless some host has given rows that can be used."""
    errors = [result.outcome.error for result in results if result.outcome.error]
    if not results:
        raise RunFailed(
            "no_hosts",
            "The collection has no members. Check its `where` against their tags or the "
            "locations' properties, and the rows of its member query if it has one.",
        )
    if len(errors) < len(results):
        if failure := first_failure(notices):
            raise RunFailed(failure.code.value, failure.text)
        return
    if len(set(errors)) == 1:  # such as a mistake in the query
        raise RunFailed(errors[0].code, errors[0].detail)
    codes = list(dict.fromkeys(error.code for error in errors))
    raise RunFailed(
        codes[0] if len(codes) == 1 else "no_host_answered",
        f"No host answered ({', '.join(codes)}). `hosts` has the error of each.",
    )
