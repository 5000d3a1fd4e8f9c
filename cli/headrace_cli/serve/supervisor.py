"""Runs the five services as child processes, and starts one again when it dies."""

import fcntl
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import structlog

from headrace_cli.serve.keys import CATALOG_ONLY, Key, load_keys
from headrace_cli.serve.listening import DRAIN_SECONDS, bound_socket, own_url
from headrace_shared.core.logs import configure_logs
from headrace_shared.core.secret_files import FILE_SUFFIX
from headrace_shared.core.services import INNER_SERVICES, Service
from headrace_shared.state.data_folder import (
    LOCK_FILE,
    UNFINISHED_RESTORE,
    unfinished_restore_message,
)

LOOPBACK = "127.0.0.1"
READY_POLL_SECONDS = 0.05
ALIVE_POLL_SECONDS = 0.25
STOP_SECONDS = 2 * DRAIN_SECONDS  # requests drain first, and then the work in the background
RESTART_EVERY_SECONDS = 1  # for a child that dies as soon as it starts
# Each may still need the ones after it while it drains.
STOP_ORDER: list[Service] = ["gateway", "ingest-writer", "query-runner", "stream-window", "catalog"]

log = structlog.get_logger()


@dataclass
class Child:
    service: Service
    host: str
    port: int
    environment: dict[str, str]
    process: subprocess.Popen[bytes] = field(init=False)
    started_at: float = field(init=False)

    def start(self) -> None:
        module = [sys.executable, "-P", "-m", "headrace_cli.serve.child"]
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            [*module, self.service, self.host, str(self.port)],
            env=self.environment,
            stdin=subprocess.PIPE,  # the child ends when this pipe closes
            start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops them in order
        )

    def is_listening(self) -> bool:
        try:
            socket.create_connection((_reachable(self.host), self.port), timeout=1).close()
        except OSError:
            return False
        return True

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_SECONDS)
        self.process.kill()
        self.process.communicate()


@dataclass
class Supervisor:
    url: str
    admin_token: Key
    children: dict[Service, Child]

    def wait_until_ready(self, stopping: threading.Event) -> bool:
        # Plain HTTP, so no CA certificates need loading.
        with httpx.Client(trust_env=False, timeout=None, verify=False) as client:
            while not stopping.wait(READY_POLL_SECONDS):
                for child in self.children.values():
                    if child.process.poll() is not None:
                        sys.exit(f"Headrace did not start, because its {child.service} did not.")
                # Each /readyz makes four more calls, which would slow those still starting.
                if not all(child.is_listening() for child in self.children.values()):
                    continue
                with suppress(httpx.TransportError):
                    if client.get(f"{self.url}/readyz").is_success:
                        return True
        return False

    def supervise(self, stopping: threading.Event) -> None:
        while not stopping.wait(ALIVE_POLL_SECONDS):
            for child in self.children.values():
                is_due = time.monotonic() > child.started_at + RESTART_EVERY_SECONDS
                if is_due and (status := child.process.poll()) is not None:
                    log.warning("restarting", child=child.service, exit_status=status)
                    child.stop()
                    child.start()


@contextmanager
def start_services(
    host: str, port: int, data_dir: Path, environment: Mapping[str, str]
) -> Iterator[Supervisor]:
    """The children are starting when the block begins, and have ended when it ends."""
    configure_logs("supervisor", "info")
    with ExitStack() as stack:
        stack.enter_context(locked(data_dir))
        if (data_dir / UNFINISHED_RESTORE).exists():
            sys.exit(unfinished_restore_message(data_dir))
        with bound_socket(host, port, reuse_port=False) as trial:
            addresses: dict[Service, tuple[str, int]] = {"gateway": (host, trial.getsockname()[1])}
        for service in INNER_SERVICES:  # held, so that no other program takes one in a restart
            held = stack.enter_context(bound_socket(LOOPBACK, 0, reuse_port=True))
            addresses[service] = held.getsockname()

        keys = load_keys(data_dir, environment)
        shared = {**environment, **{variable: key.value for variable, key in keys.items()}}
        # Read once, so that a child that restarts gets the same keys as the others.
        shared |= {variable + FILE_SUFFIX: "" for variable in keys}
        shared |= {"HEADRACE_DATA_DIR": str(data_dir.resolve()), "HEADRACE_ADVERTISE_URL": ""}
        for service in INNER_SERVICES:
            shared[f"HEADRACE_{service.upper().replace('-', '_')}_URL"] = _url(*addresses[service])
        url = _url(*addresses["gateway"])
        shared["HEADRACE_PUBLIC_URL"] = environment.get("HEADRACE_PUBLIC_URL") or url
        without_keys = {
            name: value
            for name, value in shared.items()
            if name.removesuffix(FILE_SUFFIX) not in CATALOG_ONLY
        }

        children = {}
        for service in reversed(STOP_ORDER):
            child = Child(
                service, *addresses[service], shared if service == "catalog" else without_keys
            )
            child.start()
            stack.callback(child.stop)
            children[service] = child
        yield Supervisor(url, keys["HEADRACE_ADMIN_TOKEN"], children)


@contextmanager
def locked(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / LOCK_FILE).open("w")
    except OSError as error:
        sys.exit(f"Cannot write in {data_dir}: {error.strerror}. Choose another --data-dir.")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(
                f"Another Headrace is using {data_dir}. Stop it, or choose another --data-dir."
            )
        yield


def _url(host: str, port: int) -> str:
    return own_url(_reachable(host), port)


def _reachable(host: str) -> str:
    return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
