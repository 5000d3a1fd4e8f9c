"""Debezium's PostgreSQL connector, in a standalone Kafka Connect worker."""

import shutil
from pathlib import Path

from tests.support.servers.http_server import HttpServer
from tests.support.servers.kafka import JAVA_OPTIONS, has_java
from tests.support.servers.kafka import VERSION as KAFKA_VERSION
from tests.support.servers.kafka_topics import unique_topic_name
from tests.support.servers.programs import (
    ServerUnavailable,
    fetch_once,
    refuse_in_quick_test,
    run_fetcher,
)
from tests.support.waiting import eventually

VERSION = "3.4.3.Final"
AVRO_CONVERTER_VERSION = "2.3.1.Final"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
START_TIMEOUT_SECONDS = 120


def find_jars():
    refuse_in_quick_test("Debezium")
    if not has_java():
        raise ServerUnavailable("Debezium needs Java 17 or later, and none is on PATH")
    return fetch_once(f"debezium-{VERSION}", _fetch_jars)


def converters(settings):
    """The same converter settings for keys and values. The name "" is the converter's class."""
    return {
        f"{part}.converter.{name}".rstrip("."): value
        for part in ("key", "value")
        for name, value in settings.items()
    }


def avro_converters(apicurio):
    """The settings for Avro with Confluent's framing."""
    return converters(
        {
            "": "io.apicurio.registry.utils.converter.AvroConverter",
            "apicurio.registry.url": f"{apicurio.url}/apis/registry/v2",
            "apicurio.registry.auto-register": "true",
            "apicurio.registry.as-confluent": "true",
            "apicurio.registry.use-id": "contentId",
            "apicurio.registry.headers.enabled": "false",
        }
    ) | {"schema.name.adjustment.mode": "avro"}


class Debezium(HttpServer):
    """Writes to a running `Kafka`. Its converters have Connect's defaults: JSON with schemas."""

    def __init__(self, kafka):
        super().__init__()
        self._jars = find_jars()
        self._kafka = kafka

    def capture(self, database, settings=None):
        """Starts a connector, and returns its topics' prefix once it has taken its snapshot.

        The server needs `wal_level=logical`. A table's topic is `PREFIX.public.TABLE`.
        """
        prefix = unique_topic_name().replace("-", "_")
        server = database.server
        connector = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": server.host,
            "database.port": server.port,
            "database.user": server.user,
            "database.password": server.password,
            "database.dbname": database.name,
            "topic.prefix": prefix,
            "slot.name": prefix,
            "publication.name": prefix,
            "poll.interval.ms": 100,
        }
        self.ask("PUT", f"/connectors/{prefix}/config", json=connector | (settings or {}))

        def is_streaming():
            streams = "select 1 from pg_replication_slots join pg_stat_replication"
            streams += " on pid = active_pid where slot_name = $1 and state = 'streaming'"
            assert server.execute(streams, prefix), self.log()[-4000:]
            return True

        eventually(is_streaming, START_TIMEOUT_SECONDS)
        return prefix

    def delete_connector(self, prefix):
        self.ask("DELETE", f"/connectors/{prefix}")

    def command(self):
        worker = {
            "bootstrap.servers": self._kafka.bootstrap_servers,
            "listeners": self.url,
            "offset.storage.file.filename": self.folder / "offsets",
            "plugin.discovery": "service_load",  # scanning every jar takes seconds
            **converters({"": JSON_CONVERTER}),
        }
        return [
            *("java", *JAVA_OPTIONS, "-Xmx256m", f"-Djava.io.tmpdir={self.folder}"),
            *("-cp", f"{self._jars}/*", "org.apache.kafka.connect.cli.ConnectStandalone"),
            self.write_settings("worker.properties", worker),
        ]

    def is_ready(self):
        return self.answers("/health") is not None


def _fetch_jars(folder):
    folder.mkdir()
    project = shutil.copy(Path(__file__).with_name("debezium_jars.xml"), folder / "pom.xml")
    run_fetcher(
        "Debezium",
        *("mvn", "--batch-mode", "--quiet", "--file", project, "dependency:copy-dependencies"),
        *(f"-Dkafka.version={KAFKA_VERSION}", f"-Ddebezium.version={VERSION}"),
        *(f"-Dapicurio.version={AVRO_CONVERTER_VERSION}", f"-DoutputDirectory={folder}"),
    )
