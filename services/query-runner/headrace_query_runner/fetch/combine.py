"""What the hosts' answers mean for their run."""

from collections import Counter, defaultdict
from dataclasses import replace

from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.fetch.fanout import HostResult
from headrace_shared.core.notices import Code, Notice, name_hosts


def notices_of(answers: list[HostResult], *, is_fleet: bool) -> list[Notice]:
    notices = []
    if not answers or any(answer.outcome.error for answer in answers):
        notices.append(Notice(Code.HOST_MISSING, ""))
    caps = dict.fromkeys(answer.rows.stopped_at for answer in answers if answer.rows.stopped_at)
    notices += [
        Notice(Code.MORE_ROWS, f"There are more rows. The fetch stopped at {cap}.") for cap in caps
    ]
    hosts_by_notice = defaultdict(list)
    for answer in answers:
        for notice in answer.rows.notices:
            hosts_by_notice[notice].append(answer.outcome.host)
    return notices + [
        replace(notice, text=f"On {name_hosts(hosts)}: {notice.text}")
        if is_fleet and notice.text
        else notice
        for notice, hosts in hosts_by_notice.items()
    ]


def notices_of_shards(answers: list[HostResult], *, expects_all: bool) -> list[Notice]:
    """A cluster's rows are whole when each of its shards has answered once."""
    shards = {each.outcome.host: each.rows.shard for each in answers if each.rows.shard}
    counts = Counter(shard.id for shard in shards.values())
    if repeating := [host for host, shard in shards.items() if counts[shard.id] > 1]:
        cause = f"{name_hosts(repeating)} hold the same rows of a cluster, which would count twice."
        return [Notice(Code.SHARD_REPEATED, f"{cause} List each primary once, and no replica.")]
    every = frozenset[str]().union(*(shard.among for shard in shards.values()))
    if expects_all and (missing := every - counts.keys()):
        cause = f"{len(missing)} of the cluster's {len(every)} primaries were not asked."
        return [Notice(Code.PART_SKIPPED, f"{cause} Fan out to a collection of them all.")]
    return []


def require_an_answer(answers: list[HostResult]) -> None:
    errors = [answer.outcome.error for answer in answers if answer.outcome.error]
    if not answers:
        raise RunFailed(
            "no_hosts",
            "The collection is empty, as no location matches it. Check its `where` against the "
            "locations' properties.",
        )
    if len(errors) < len(answers):
        return
    if len(set(errors)) == 1:  # such as a mistake in the query
        raise RunFailed(errors[0].code, errors[0].detail)
    codes = list(dict.fromkeys(error.code for error in errors))
    raise RunFailed(
        codes[0] if len(codes) == 1 else "no_host_answered",
        f"No host answered ({', '.join(codes)}). `hosts` has the error of each.",
    )
