"""`headrace resolve-restore`."""

from typing import Annotated, Literal

import typer

from headrace import ApiError
from headrace_cli.commands import options
from headrace_cli.session import connected
from headrace_cli.terminal import Exit, fail, inform, print_lines, warn


def resolve_restore(
    position: Annotated[
        Literal["consumer_group", "set_aside", "saved"],
        typer.Option(
            help="consumer_group: go on from Kafka's offsets. set_aside: make dead letters of the "
            "rows that may have been sent after the backup. saved: send those rows again."
        ),
    ],
    pipelines: Annotated[list[str] | None, typer.Argument(help="The pipelines' names.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every pipeline that waits.")] = False,
) -> None:
    """Choose where pipelines resume after a restore. Exits with 3 if one of them cannot."""
    if every == bool(pipelines):
        fail("Name some pipelines, or give --all.", Exit.USAGE)
    names, resumed = [options.named(name) for name in pipelines or []], []
    with connected() as api:
        if every:
            statuses = api.items("/v1/pipeline-statuses")
            names = [s["name"] for s in statuses if s["error"] and s["error"]["code"] == "restored"]
        try:
            for name in names:
                try:
                    reply = api.post(
                        f"/v1/pipelines/{name}/resolve-restore", {"position": position}
                    )
                except ApiError as refusal:
                    warn(f"{name}: {refusal}")
                else:
                    resumed.append((name, position, str(reply["rows_in_doubt"])))
        finally:
            if resumed:
                print_lines(("pipeline", "position", "rows in doubt"), resumed)
    if not names:
        inform("No pipeline waits after a restore.")
    if len(resumed) < len(names):
        raise typer.Exit(Exit.INCOMPLETE if resumed else Exit.FAILURE)
