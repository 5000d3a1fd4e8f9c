"""Fetches the servers that this machine lacks, so that no test waits for a download.

Run it as `python -m tests.support.servers.prefetch`, before the tests or beside them.
"""

import sys
from functools import partial

from tests.support.servers import debezium, identity_provider
from tests.support.servers.apicurio import Apicurio
from tests.support.servers.clickhouse import ClickHouse
from tests.support.servers.elasticsearch import Elasticsearch
from tests.support.servers.kafka import Kafka
from tests.support.servers.mongodb import MongoDB
from tests.support.servers.mysql import MySQL
from tests.support.servers.opensearch import OpenSearch
from tests.support.servers.programs import ServerUnavailable, find_program
from tests.support.servers.prometheus import Prometheus
from tests.support.servers.promtool import find_promtool
from tests.support.servers.redis import Valkey
from tests.support.servers.sshd import find_openssh
from tests.support.servers.trino import Trino

find_docker_compose = partial(find_program, "docker-compose", conda_package="docker-compose")


def main():
    # In the order in which the tests need them. Making a server finds it, and does not start it.
    for find in (
        Kafka,
        Apicurio,
        debezium.find_jars,
        find_docker_compose,
        identity_provider.find_modules,
        MySQL,
        ClickHouse,
        Elasticsearch,
        MongoDB,
        OpenSearch,
        Prometheus,
        find_promtool,
        Valkey,
        Trino,
        find_openssh,
    ):
        try:
            find()
        except ServerUnavailable as error:
            print(f"{error}\nThe first test that needs it will try again.", file=sys.stderr)


if __name__ == "__main__":
    main()
