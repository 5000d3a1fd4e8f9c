"""Two replicas of each service behind load balancers, on a PostgreSQL and a Redis of their own."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from headrace_shared.core.services import INNER_SERVICES, SERVICES
from tests.chaos.balancer import Balancer
from tests.support.api import Api
from tests.support.headrace import ADMIN_TOKEN, SERVICE_KEY, Replica, clean_environment
from tests.support.ports import is_listening
from tests.support.servers.postgres import Postgres
from tests.support.servers.redis import Redis
from tests.support.waiting import eventually

REPLICAS = 2


class Deployment(ExitStack):
    """All replicas start at the same moment, on an empty database."""

    def __enter__(self):
        with ExitStack() as stack:
            self.postgres = stack.enter_context(Postgres(settings={"log_statement": "ddl"}))
            self.redis = stack.enter_context(Redis())
            self.state = self.postgres.create_database()
            balancers = {service: stack.enter_context(Balancer()) for service in SERVICES}
            self.url = balancers["gateway"].url
            self.admin = stack.enter_context(Api(self.url, ADMIN_TOKEN))
            environment = self._environment(balancers)
            self.replicas = {
                service: [Replica(service, environment) for _ in range(REPLICAS)]
                for service in SERVICES
            }
            for service, replicas in self.replicas.items():
                balancers[service].replica_ports.extend(replica.port for replica in replicas)
            together(stack.enter_context, self.all_replicas)
            self.push(stack.pop_all())
        return self

    @property
    def all_replicas(self):
        return [replica for replicas in self.replicas.values() for replica in replicas]

    def mend(self):
        """Start what a test has left stopped."""
        for servers in ([self.postgres, self.redis], self.all_replicas):
            stopped = [server for server in servers if not is_listening(server.port)]
            together(lambda server: server.restart(), stopped)
        eventually(lambda: all(replica.is_ready() for replica in self.all_replicas))

    def _environment(self, balancers):
        urls = {
            f"{each.upper().replace('-', '_')}_URL": balancers[each].url for each in INNER_SERVICES
        }
        return clean_environment(
            ADMIN_TOKEN=ADMIN_TOKEN,
            SERVICE_KEY=SERVICE_KEY,
            SECRET_KEY="secret-key-for-tests-only",
            DATABASE_URL=self.state.url,
            REDIS_URL=self.redis.url,
            **urls,
        )


def together(action, items):
    with ThreadPoolExecutor(max(len(items), 1)) as threads:
        list(threads.map(action, items))
