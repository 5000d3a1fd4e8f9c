"""Pages of records, and of one record's hosts. Both take records that are already masked."""

from collections.abc import AsyncIterable

from pydantic_core import to_json
from starlette.responses import Response

from headrace_shared.http.paging import PAGE_BYTES, count_that_fit, page_reply
from headrace_shared.models.runs import Outcome, RunRecord

# Masking takes time for every host of a record, even those that the page leaves out.
HOSTS_READ_PER_PAGE = 100_000


def with_first_hosts(record: RunRecord, max_hosts: int | None) -> RunRecord:
    if max_hosts is None:
        return record
    hosts = record.hosts[:max_hosts]
    omitted = len(record.hosts) - len(hosts)
    return record.model_copy(update={"hosts": hosts, "hosts_omitted": omitted})


async def page_of_records(
    records: AsyncIterable[RunRecord], limit: int, max_hosts: int | None
) -> Response:
    items: list[bytes] = []
    last_id, page_bytes, hosts_read = None, 0, 0
    async for record in records:
        item = to_json(with_first_hosts(record, max_hosts))
        page_bytes += len(item)
        hosts_read += len(record.hosts)
        is_full = len(items) == limit or page_bytes > PAGE_BYTES or hosts_read > HOSTS_READ_PER_PAGE
        if items and is_full:
            return page_reply(items, last_id)
        items.append(item)
        last_id = record.id
    return page_reply(items, None)


def page_of_hosts(record: RunRecord, outcome: Outcome | None, start: int, limit: int) -> Response:
    hosts = [host for host in record.hosts if outcome in (None, host.outcome)]
    items = [to_json(host) for host in hosts[start : start + limit]]
    count = count_that_fit(map(len, items))
    return page_reply(items[:count], str(start + count) if hosts[start + count :] else None)
