"""What a job is given: the options, the servers, and a way to start each contender."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import psutil

from benchmarks.contest import Contender, Round
from benchmarks.usage import cpu_seconds
from benchmarks.watch import Watch
from tests.support.headrace import Headrace
from tests.support.ports import loopback_addresses
from tests.support.servers.apicurio import Apicurio
from tests.support.servers.kafka import Kafka
from tests.support.servers.postgres import Postgres

ROOT = Path(__file__).parents[1]
ADDRESSES = loopback_addresses(50)
POSTGRES_SETTINGS = {"max_connections": 600, "shared_buffers": "256MB"}
# A topic with `retention.bytes` then stays near that size, however fast it is fed.
KAFKA_SETTINGS = {"log.retention.check.interval.ms": 2000, "log.segment.delete.delay.ms": 1000}


@dataclass
class Bench:
    """One job's. A server starts when it is first asked for, and all end with `stack`."""

    scale: float
    rounds: int
    flat_minutes: float
    peers_python: Path
    stack: ExitStack = field(default_factory=ExitStack)

    def scaled(self, size: float) -> int:
        return max(round(size * self.scale), 1)

    @cached_property
    def postgres(self) -> Postgres:
        return self.stack.enter_context(Postgres(addresses=ADDRESSES, settings=POSTGRES_SETTINGS))

    @cached_property
    def kafka(self) -> Kafka:
        return self.stack.enter_context(Kafka(settings=KAFKA_SETTINGS))

    @cached_property
    def registry(self) -> Apicurio:
        return self.stack.enter_context(Apicurio())

    @cached_property
    def folder(self) -> Path:
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="headrace-bench-")))

    def headrace(self, **settings: object) -> Headrace:
        return self.stack.enter_context(Headrace(**settings))

    def peer(
        self,
        name: str,
        function: str,
        expected: object,
        *,
        extra: bool = False,
        **arguments: object,
    ) -> Contender:
        """`function` is like `fetch.bare_copy`. With `extra`, it needs the `bench` extra.

        The others run on the very packages that Headrace does.
        """
        python = self.peers_python if extra else sys.executable
        command = [python, "-m", "benchmarks.peers", *function.split("."), json.dumps(arguments)]
        process = self.stack.enter_context(_started(command))

        def play() -> Round:
            print(file=process.stdin, flush=True)
            if not (reply := process.stdout.readline()):
                raise RuntimeError(f"The peer {name} has ended. The cause is above.")
            return Round(*json.loads(reply))

        return Contender(name, psutil.Process(process.pid), play, expected)


def contender(headrace: Headrace, work: Callable[[Watch], object], expected: object) -> Contender:
    """Its CPU time and memory are those of all five services and their workers."""
    process = headrace.process

    def play() -> Round:
        watch = Watch(lambda: cpu_seconds(process))
        answer = work(watch)
        return Round(watch.seconds, watch.cpu_seconds, answer, watch.stopped_at)

    return Contender("Headrace", process, play, expected)


@contextmanager
def _started(command: list[str | Path]) -> Iterator[subprocess.Popen[str]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
