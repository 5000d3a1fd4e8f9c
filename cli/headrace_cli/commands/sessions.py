"""`headrace sessions`."""

from typing import Annotated

import typer

from headrace_cli.commands import options
from headrace_cli.commands.tokens import User
from headrace_cli.session import connected
from headrace_cli.terminal import inform, print_lines

app = typer.Typer(help="The sessions of single sign-on.", no_args_is_help=True)


@app.command("list")
def list_sessions(
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
) -> None:
    """List your own sessions or, as an admin, everyone's."""
    fields = ("user", "id", "client", "created_at", "expires_at")
    with connected() as api:
        sessions = api.items("/v1/sessions", **({} if user is None else {"user": user}))
        lines = sorted([each[field] for field in fields] for each in sessions)
    print_lines(("user", "id", "client", "started", "expires"), lines)


@app.command()
def revoke(
    id: Annotated[
        str,
        typer.Argument(callback=options.named, help="The id that `headrace sessions list` shows."),
    ],
) -> None:
    """Revoke one of your own sessions or, as an admin, anyone's."""
    with connected() as api:
        api.delete(f"/v1/sessions/{id}")
    inform("Revoked.")


@app.command()
def revoke_all(user: User) -> None:
    """Revoke all of your own sessions or, as an admin, all of any user's."""
    with connected() as api:
        api.delete(f"/v1/users/{user}/sessions")
    inform(f"{user} has no sessions now.")
