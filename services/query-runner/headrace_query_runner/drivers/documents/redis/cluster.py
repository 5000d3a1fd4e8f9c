"""A node of a Redis cluster scans and counts only its own keys."""

from headrace_query_runner.drivers.base import Shard
from headrace_shared.core.notices import Code, Notice

SHARD_UNKNOWN = Notice(
    Code.PART_SKIPPED,
    "The server is a node of a Redis cluster, and gave only its own keys. Fan out to a collection "
    "of the primaries, and grant the user +cluster|nodes so that the run can count them.",
)
_FIRST_SLOT_FIELD = 8


def shard_of(nodes: str) -> Shard:
    """From the reply to `CLUSTER NODES`. A shard is named by its primary's id."""
    lines = [line.split() for line in nodes.splitlines()]
    primaries = frozenset(fields[0] for fields in lines if len(fields) > _FIRST_SLOT_FIELD)
    own_id, _, flags, primary_id, *_ = next(x for x in lines if "myself" in x[2].split(","))
    return Shard(primary_id if "slave" in flags.split(",") else own_id, primaries)
