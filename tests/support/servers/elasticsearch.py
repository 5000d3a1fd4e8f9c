"""Elasticsearch, in the build that Elastic publishes for tests, as a single node.

That build lacks the modules for scripts and for a few aggregations, such as `auto_date_histogram`,
and has no page at its root.
"""

import json
import zipfile

from tests.support.servers.http_server import JAVA_OPTIONS
from tests.support.servers.kafka import has_java
from tests.support.servers.opensearch import SearchServer
from tests.support.servers.programs import (
    ServerUnavailable,
    fetch_once,
    refuse_in_quick_test,
    run_fetcher,
)

VERSION = "8.19.4"  # the last line that runs on Java 17
MODULES = ("apm", "transport-netty4", "x-pack-core", "x-pack-security")
READS = {"indices": [{"names": ["*"], "privileges": ["read", "view_index_metadata"]}]}
OPTIONS = ["-Xms256m", "-Xmx256m", "-XX:-UseG1GC", "-XX:+UseSerialGC", *JAVA_OPTIONS]


class Elasticsearch(SearchServer):
    """`user` may read every index, and nothing else."""

    user = "reader"
    password = "test-password-7f3a"

    def __init__(self):
        super().__init__()
        refuse_in_quick_test("Elasticsearch")
        if not has_java():
            raise ServerUnavailable("Elasticsearch needs Java 17 or later, and none is on PATH")
        self._installed = (
            fetch_once(f"elasticsearch-{VERSION}", _fetch) / f"elasticsearch-{VERSION}"
        )

    def prepare(self):
        settings = self.lay_out(MODULES) | {
            "xpack.security.enabled": "true",
            "xpack.security.autoconfiguration.enabled": "false",
        }
        self.write_settings("config/elasticsearch.yml", settings, ": ")
        self.write_settings("config/users", dict.fromkeys(["admin", self.user], self.password), ":")
        self.write_settings("config/users_roles", {"superuser": "admin", "reads": self.user}, ":")
        self.write_file("config/roles.yml", json.dumps({"reads": READS}))
        self.write_file(
            "config/jvm.options", "\n".join([*OPTIONS, "-Djava.io.tmpdir=${ES_TMPDIR}"])
        )

    def command(self):
        properties = {
            "cli.name": "server",
            "cli.libs": "lib/tools/server-cli",
            "es.path.home": self.folder,
            "es.path.conf": self.folder / "config",
            "es.distribution.type": "zip",
        }
        return [
            *("java", "-Xmx64m", "-XX:+UseSerialGC", *JAVA_OPTIONS),
            *(f"-D{name}={value}" for name, value in properties.items()),
            *("-cp", f"{self._installed}/lib/*:{self._installed}/lib/cli-launcher/*"),
            "org.elasticsearch.launcher.CliToolLauncher",
        ]

    def connection(self):
        login = {"user": self.user, "password": self.password}
        return {"type": "elasticsearch", "url": self.url, **login}

    def ask(self, method, path, **options):
        return super().ask(method, path, auth=("admin", self.password), **options)

    def environment(self):
        return super().environment() | {"ES_TMPDIR": str(self.folder / "tmp")}


def _fetch(folder):
    folder.mkdir()
    run_fetcher(
        "Elasticsearch",
        *("mvn", "--batch-mode", "--quiet", "dependency:copy", f"-DoutputDirectory={folder}"),
        f"-Dartifact=org.elasticsearch.distribution.integ-test-zip:elasticsearch:{VERSION}:zip",
    )
    (archive,) = folder.glob("*.zip")
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder)
    archive.unlink()
