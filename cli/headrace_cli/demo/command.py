"""The command line of `headrace demo`."""

import signal
from typing import Annotated

import typer


def demo(
    exit_after: Annotated[bool, typer.Option("--exit", help="Exit after the tour.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free port.")] = 0,
) -> None:
    """Run Headrace on sample data, show what it does, and keep serving. It leaves no files."""
    from headrace_cli.demo.run import run_demo  # late, so that other commands start quickly

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_demo(port, keep_serving=not exit_after)
