"""Redis."""

from contextlib import ExitStack, contextmanager

import redis

from tests.support.ports import free_port
from tests.support.servers.programs import find_program
from tests.support.servers.server import Server
from tests.support.waiting import eventually

CLUSTER_SLOTS = 16_384


class Redis(Server):
    """`settings` are those of redis.conf. It keeps nothing across a restart."""

    package = "redis-server"

    def __init__(self, *, settings=None):
        super().__init__()
        self.settings = {"bind": self.host, "port": self.port, "save": ""} | (settings or {})
        self._program = find_program(self.package, conda_package=self.package)

    @property
    def url(self):
        return f"redis://{self.host}:{self.port}/0"

    def command(self):
        options = [part for name, value in self.settings.items() for part in (f"--{name}", value)]
        return [self._program, *options]


class Valkey(Redis):
    package = "valkey-server"


class RedisNode(Redis):
    """A node of a cluster. It knows no other until `cluster` has them meet."""

    def __init__(self):
        super().__init__(settings={"cluster-enabled": "yes", "cluster-port": free_port()})

    def prepare(self):
        self.settings["dir"] = self.folder

    def ask(self, *command):
        with redis.Redis(self.host, self.port, decode_responses=True) as client:
            return client.execute_command(*command)


@contextmanager
def cluster(size):
    """Primaries that share the slots equally, in order."""
    with ExitStack() as exits:
        nodes = [exits.enter_context(RedisNode()) for _ in range(size)]
        for n, node in enumerate(nodes):
            first, end = (CLUSTER_SLOTS * edge // size for edge in (n, n + 1))
            node.ask("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            for other in nodes[:n]:
                node.ask("CLUSTER", "MEET", other.host, other.port, other.settings["cluster-port"])
        eventually(lambda: all(n.ask("CLUSTER INFO")["cluster_state"] == "ok" for n in nodes))
        yield nodes
