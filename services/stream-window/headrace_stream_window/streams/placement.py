"""Which replica consumes each stream. A stream stays with its owner: a move loses its window."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from headrace_shared.state.replicas import Replicas


def place(
    stream_ids: Iterable[str], owners: Mapping[str, str], replicas: set[str]
) -> dict[str, str]:
    """Each stream's owner or, for one without, the least busy replica. All replicas agree."""
    loads, placed = Counter(owners.values()), {}
    for stream_id in sorted(stream_ids):
        placed[stream_id] = owners.get(stream_id) or min(
            replicas, key=lambda url: (loads[url], url)
        )
        loads[placed[stream_id]] += stream_id not in owners
    return placed


async def placed_elsewhere(
    replicas: Replicas, stream_ids: Collection[str], *, if_unowned: bool
) -> dict[str, str]:
    """The URL for each stream that another replica owns or, with `if_unowned`, ought to take."""
    owners = await replicas.work_owner_urls()
    candidates = {replicas.own_url}
    if if_unowned and not owners.keys() >= set(stream_ids):
        candidates |= await replicas.other_urls()
    placed = place(stream_ids, owners, candidates)
    return {stream_id: url for stream_id, url in placed.items() if url != replicas.own_url}
