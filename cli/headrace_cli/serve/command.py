"""The command line of `headrace serve`."""

import os
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from headrace_shared.core.services import DEFAULT_DATA_DIR, DEFAULT_PORTS, Service

Host = Annotated[str, typer.Option(help="The address to listen on.")]
DataDir = Annotated[
    Path, typer.Option(envvar="HEADRACE_DATA_DIR", help="Where state and generated keys are kept.")
]


def serve(
    service: Annotated[
        Service | None, typer.Argument(help="Run only this one, with keys from the environment.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="8080 for the gateway, 8081 to 8084 for the others."),
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Run Headrace: all five services, or one of them."""
    # The imports are late, so that a client or the supervisor loads only what it needs.
    port = DEFAULT_PORTS[service or "gateway"] if port is None else port
    if service:
        from headrace_cli.serve.service import load, serve_app

        os.environ["HEADRACE_DATA_DIR"] = str(data_dir)
        serve_app(load(service, host, port), host, port)
        return

    from headrace_cli.serve.supervisor import start_services

    stopping = event_set_by_signals()
    with start_services(host, port, data_dir, os.environ) as supervisor:
        if supervisor.wait_until_ready(stopping):
            typer.echo(f"Headrace is ready at {supervisor.url}")
            token = supervisor.admin_token
            if token.is_new:
                typer.echo(f"Admin token: {token.value}")
            if token.file:
                typer.echo(f"The admin token is kept in {token.file}")
            supervisor.supervise(stopping)


def event_set_by_signals() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, as a handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    return stopping
