"""The `headrace` command."""

from importlib.metadata import version
from typing import Annotated

import typer

from headrace_cli.commands import (
    apply,
    checks,
    drift,
    hosts,
    keys,
    logins,
    preview,
    probe,
    resolve_restore,
    seek,
    sessions,
    status,
    tokens,
)
from headrace_cli.commands.backups.command import backup, restore
from headrace_cli.commands.diff.command import diff
from headrace_cli.commands.login.command import login, logout
from headrace_cli.commands.runs import run
from headrace_cli.commands.tail.command import tail
from headrace_cli.demo.command import demo
from headrace_cli.serve.command import serve

CLIENT_PANEL = "Client (set HEADRACE_URL and HEADRACE_TOKEN, or log in)"

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print local variables, and those hold keys
)
for server_command in (serve, demo, backup, restore):
    app.command(rich_help_panel="Server")(server_command)
app.add_typer(keys.app, name="keys", rich_help_panel="Server")
for command in (
    login,
    logout,
    run.run,
    run.check,
    diff,
    checks.accept,
    checks.accepted,
    checks.withdraw,
    checks.test_webhook,
    run.retry,
    hosts.hosts,
    probe.probe,
    drift.drift,
    tail,
    status.status,
    preview.preview,
    seek.seek,
    resolve_restore.resolve_restore,
    apply.apply,
    apply.export,
    apply.schema,
):
    app.command(rich_help_panel=CLIENT_PANEL)(command)
app.add_typer(logins.app, name="logins", rich_help_panel=CLIENT_PANEL)
app.add_typer(sessions.app, name="sessions", rich_help_panel=CLIENT_PANEL)
app.add_typer(tokens.app, name="tokens", rich_help_panel=CLIENT_PANEL)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"headrace {version('headrace')}")
        raise typer.Exit


@app.callback()
def main(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """One HTTP API in front of a team's live data."""
