"""The `headrace` command, run as a user runs it."""

import os
import pty
import subprocess
import termios
from contextlib import suppress

from typer.testing import CliRunner

from headrace_cli.main import app
from tests.support.headrace import COMMAND, clean_environment


def environment_for(api, **variables):
    settings = {"URL": api.base_url, "TOKEN": api.token} if api else {}
    return clean_environment(**settings) | {"NO_PROXY": "*", "no_proxy": "*"} | variables


def headrace_command(api, *arguments, stdin=None, text=True, **variables):
    """With its output in pipes. `api` says where and who."""
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        env=environment_for(api, **variables),
        input=stdin,
        capture_output=True,
        text=text,
    )


def in_process(api, *arguments):
    """Like `headrace_command`, without the cost of starting Python."""
    environment = environment_for(api) | {"COLUMNS": "200"}
    result = CliRunner().invoke(
        app, [*map(str, arguments)], env=environment, catch_exceptions=False
    )
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def on_a_terminal(api, *arguments):
    """Its exit status, and all that it wrote to the screen."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 200))
    environment = environment_for(api, TERM="xterm", COLUMNS="200")
    process = subprocess.Popen(
        [COMMAND, *arguments], env=environment, stdout=terminal, stderr=terminal
    )
    os.close(terminal)
    written = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while chunk := os.read(screen, 65536):
            written += chunk
    os.close(screen)
    return process.wait(), written.decode()
