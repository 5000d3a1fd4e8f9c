"""The real outbox, sender, topic reader and cursors, through 10,000 faults on a virtual clock.

SIMULATION_SEED starts at another seed.
"""

import asyncio
import os
import random
from collections import Counter

import pytest

from tests.ingest_writer.simulation.inputs import IncrementalSource, PostedMessages, Topic
from tests.ingest_writer.simulation.virtual_time import VirtualLoop

pytestmark = pytest.mark.slow

FIRST_SEED = int(os.environ.get("SIMULATION_SEED", 0))
FAULTS_PER_SEED = 500
STEPS = ["before a read", "before a write", "after a commit", "before a request", "after a request"]
COMMON_FAULTS = {
    *(f"{kind} {step}" for kind in ("crash", "freeze") for step in STEPS),
    *("commit refused", "commit unacknowledged", "request lost", "reply lost", "slow write"),
    *("batch too large", "batch refused", "takeover"),
}


def simulate(kind, seed):
    async def run():
        world = kind(seed)
        await world.run(FAULTS_PER_SEED)
        await world.check()
        return world

    random.seed(seed)  # for the jitter of retries
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(run())


@pytest.mark.parametrize(
    ("kind", "fault_count", "own_faults"),
    [
        (Topic, 5000, {"topic made anew", "log truncated", "retention", "crash after a fetch"}),
        (IncrementalSource, 4000, {"late commit", "row changed", "host away", "crash after a run"}),
        (PostedMessages, 1000, set()),
    ],
    ids=["topic", "source", "posted"],
)
def test_every_row_is_delivered_once_or_visibly_set_aside(kind, fault_count, own_faults):
    seen = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + fault_count // FAULTS_PER_SEED):
        print(f"seed {seed}")
        seen += simulate(kind, seed).faults.seen

    assert seen.total() >= fault_count
    assert seen.keys() >= COMMON_FAULTS | own_faults


def test_a_seed_gives_the_same_history_again():
    first, second = (simulate(Topic, seed=1) for _ in range(2))
    assert first.store.tables["orders"].rows() == second.store.tables["orders"].rows()
    assert first.faults.seen == second.faults.seen
