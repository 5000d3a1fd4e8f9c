"""OpenSearch, as one node that looks for no other."""

import json
import shutil

from tests.support.ports import free_port
from tests.support.servers.http_server import JAVA_OPTIONS, HttpServer
from tests.support.servers.programs import conda_environment

MODULES = ("transport-netty4", "lang-painless", "geo", "search-pipeline-common")
LOGGING = {
    "appender.console.type": "Console",
    "appender.console.name": "console",
    "rootLogger.level": "warn",
    "rootLogger.appenderRef.console.ref": "console",
}


class SearchServer(HttpServer):
    """What OpenSearch and Elasticsearch share."""

    refuses_root = True

    def lay_out(self, modules):
        """Makes a home folder from `_installed`, and gives the settings of a single node."""
        for name in ("config", "logs", "modules", "plugins", "tmp"):
            (self.folder / name).mkdir()
            self._hand_over(self.folder / name)
        for name in ("lib", "bin"):
            (self.folder / name).symlink_to(self._installed / name)
        for name in modules:
            shutil.copytree(self._installed / "modules" / name, self.folder / "modules" / name)
        self.write_settings("config/log4j2.properties", LOGGING)
        return {
            "network.host": self.host,
            "http.port": self.port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }

    def is_ready(self):
        return self.answers("/_cluster/health?wait_for_status=yellow")

    def load(self, index, documents, **definition):
        """Makes the index anew. Each document's position is its `_id`."""
        self.ask("DELETE", f"/{index}?ignore_unavailable=true")
        self.ask("PUT", f"/{index}", json=definition)
        self.add(index, documents)

    def add(self, index, documents, first_id=0):
        lines = [
            f"{json.dumps({'index': {'_id': id}})}\n{json.dumps(document)}\n"
            for id, document in enumerate(documents, first_id)
        ]
        ndjson = {"content-type": "application/x-ndjson"}
        reply = self.ask("POST", f"/{index}/_bulk?refresh", content="".join(lines), headers=ndjson)
        assert not reply.json()["errors"], reply.text


class OpenSearch(SearchServer):
    def __init__(self):
        super().__init__()
        self._environment = conda_environment("opensearch")
        self._installed = self._environment / "libexec/opensearch"

    def prepare(self):
        settings = self.lay_out(MODULES)
        self.write_settings("config/opensearch.yml", settings, ": ")

    def command(self):
        return [
            *(self._environment / "lib/jvm/bin/java", "-Xmx512m", "-XX:+UseSerialGC"),
            *JAVA_OPTIONS,
            f"-javaagent:{self._installed}/agent/opensearch-agent.jar",
            f"-Djava.io.tmpdir={self.folder}/tmp",
            "-Dlog4j2.disable.jmx=true",
            f"-Dopensearch.path.home={self.folder}",
            f"-Dopensearch.path.conf={self.folder}/config",
            "-Dopensearch.distribution.type=tar",
            *("-cp", f"{self._installed}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
        ]

    def connection(self):
        return {"type": "opensearch", "url": self.url}
