"""`headrace tokens`."""

from typing import Annotated

import typer

from headrace_cli.commands import options
from headrace_cli.session import connected
from headrace_cli.terminal import inform, print_lines

app = typer.Typer(help="A user's tokens.", no_args_is_help=True)

User = Annotated[str, typer.Argument(callback=options.named, help="The name of a user.")]


@app.command()
def create(
    user: User,
    scopes: Annotated[
        list[str] | None,
        typer.Option(
            "--scope",
            help="Allow only the link to library/NAME, metrics, or review (of definitions). "
            "Repeat it for each. Default: all of the user's rights.",
        ),
    ] = None,
    description: Annotated[str, typer.Option(help="What the token is for.")] = "",
    until: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help="When it expires: after 12h, 7d or 2w, or at a date or time. Default: never.",
        ),
    ] = None,
) -> None:
    """Make a token, and print it. For admins."""
    body = {
        "description": description,
        "scopes": scopes or None,
        "expires_at": None if until is None else options.moment(until).isoformat(),
    }
    with connected() as api:
        made = api.post(f"/v1/users/{user}/tokens", body)
    typer.echo(made["token"])
    inform(f"It is shown only now. To revoke it: headrace tokens revoke {user} {made['id']}")


@app.command("list")
def list_tokens(user: User) -> None:
    """List your own tokens or, as an admin, anyone's."""
    with connected() as api:
        lines = [
            (
                each["id"],
                ",".join(each["scopes"] or ["all"]),
                each["created_at"],
                each["expires_at"] or "never",
                each["description"],
            )
            for each in api.items(f"/v1/users/{user}/tokens")
        ]
    print_lines(("id", "scopes", "created", "expires", "description"), lines)


@app.command()
def revoke(
    user: User,
    id: Annotated[
        str,
        typer.Argument(callback=options.named, help="The id that `headrace tokens list` shows."),
    ],
) -> None:
    """Revoke one of your own tokens or, as an admin, anyone's."""
    with connected() as api:
        api.delete(f"/v1/users/{user}/tokens/{id}")
    inform("Revoked.")
