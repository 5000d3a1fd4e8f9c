"""Apicurio Registry, in memory, through its copy of Confluent's API."""

import tarfile

from tests.support.servers.http_server import JAVA_OPTIONS, HttpServer
from tests.support.servers.kafka import has_java
from tests.support.servers.programs import (
    ServerUnavailable,
    fetch_once,
    refuse_in_quick_test,
    run_fetcher,
)

VERSION = "2.3.1.Final"
API_PATH = "/apis/ccompat/v6"


class Apicurio(HttpServer):
    """`registry_url` is the `url` of a connection's `schema_registry`."""

    def __init__(self):
        super().__init__()
        refuse_in_quick_test("Apicurio Registry")
        if not has_java():
            raise ServerUnavailable("Apicurio Registry needs Java 17 or later, and none is on PATH")
        self._home = fetch_once(f"apicurio-{VERSION}", _fetch)
        self.registry_url = self.url + API_PATH

    def command(self):
        properties = {
            "java.io.tmpdir": self.folder,
            "quarkus.http.host": self.host,
            "quarkus.http.port": self.port,
            "quarkus.log.level": "WARN",
        }
        (jar,) = self._home.rglob("*-runner.jar")
        options = [f"-D{name}={value}" for name, value in properties.items()]
        return ["java", "-Xmx256m", "-XX:+UseSerialGC", *JAVA_OPTIONS, *options, "-jar", jar]

    def is_ready(self):
        return self.answers(f"{API_PATH}/subjects") is not None


def _fetch(folder):
    folder.mkdir()
    run_fetcher(
        "Apicurio Registry",
        *("mvn", "--batch-mode", "--quiet", "dependency:copy", f"-DoutputDirectory={folder}"),
        f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all",
    )
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    archive.unlink()
