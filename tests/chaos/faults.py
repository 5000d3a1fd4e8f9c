"""What goes wrong, and when. A seed fixes the order and the lengths, though not the timing."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from headrace_shared.core.services import SERVICES
from headrace_shared.core.settings import DEFAULT_LEASE_SECONDS
from tests.chaos.deployment import REPLICAS
from tests.support.servers.server import START_TIMEOUT_SECONDS
from tests.support.waiting import eventually

# Long enough for leases to pass to others, so that it wakes up as a former owner.
SHORTEST_FREEZE_SECONDS = DEFAULT_LEASE_SECONDS + 3
LONGEST_FREEZE_SECONDS = 30
LONGEST_ABSENCE_SECONDS = 15
STORES = ("postgres", "redis", "kafka")


class Fault(NamedTuple):
    action: str
    target: str
    replica: int | None
    seconds: float


def plan(random, *, is_brief):
    """Each service is killed and frozen once, and each store goes away once."""

    def between(shortest, longest):
        return shortest if is_brief else round(random.uniform(shortest, longest), 1)

    faults = []
    for service in SERVICES:
        frozen_seconds = between(SHORTEST_FREEZE_SECONDS, LONGEST_FREEZE_SECONDS)
        dead_seconds = between(0, LONGEST_ABSENCE_SECONDS)
        faults.append(Fault("freeze", service, random.randrange(REPLICAS), frozen_seconds))
        faults.append(Fault("kill", service, random.randrange(REPLICAS), dead_seconds))
    for store in STORES:
        action = random.choice(["kill", "stop"])
        faults.append(Fault(action, store, None, between(1, LONGEST_ABSENCE_SECONDS)))
    random.shuffle(faults)
    return faults


def inflict(faults, deployment, kafka, *, at_once):
    """Returns when every server runs again."""
    stores = {"postgres": deployment.postgres, "redis": deployment.redis, "kafka": kafka}
    turns = defaultdict(threading.Lock)

    def one(fault):
        server = stores.get(fault.target) or deployment.replicas[fault.target][fault.replica]
        with turns[server]:
            print(f"{time.strftime('%X')} {fault}\n", end="", flush=True)
            undo = _ACTIONS[fault.action](server)
            try:
                time.sleep(fault.seconds)
            finally:
                undo()

    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(one, faults))


def _freeze(server):
    process = server.process
    process.suspend()
    return process.resume


def _kill(server):
    server.kill()
    return lambda: _start(server)


def _stop(server):
    server.stop()
    return lambda: _start(server)


def _start(server):
    """As an orchestrator does. A service that starts while its database is away ends at once."""

    def has_started():
        try:
            server.start()
        except RuntimeError as ending:
            raise AssertionError(ending) from None
        return True

    eventually(has_started, START_TIMEOUT_SECONDS)


_ACTIONS = {"freeze": _freeze, "kill": _kill, "stop": _stop}
