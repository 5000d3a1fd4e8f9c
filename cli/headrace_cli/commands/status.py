"""`headrace status`."""

from typing import Any

import typer

from headrace_cli.client import Client, Refused, connected
from headrace_cli.plaintext import plaintext_lines
from headrace_cli.terminal import Exit, print_lines

Line = tuple[str, str, str, str]
TROUBLE = ("down", "unknown", "error", "retrying", "failed")


def status() -> None:
    """Show each service, stream and pipeline. Ends with 3 when any of them is in trouble."""
    with connected() as client:
        try:
            services = client.get("/readyz")["services"]
        except Refused as refusal:
            if not (services := refusal.problem.get("services")):
                raise
        lines = [("service", name, state, "") for name, state in services.items()]
        if services["catalog"] == "ready":
            for kind in ("stream", "pipeline"):
                lines += [
                    _line(client, kind, each["name"]) for each in client.items(f"/v1/{kind}s")
                ]
            lines += plaintext_lines(client)
    print_lines(("kind", "name", "state", "detail"), lines)
    raise typer.Exit(Exit.INCOMPLETE if any(line[2] in TROUBLE for line in lines) else Exit.SUCCESS)


def _line(client: Client, kind: str, name: str) -> Line:
    try:
        status = client.get(f"/v1/{kind}s/{name}/status")
    except Refused as refusal:
        return kind, name, "unknown", str(refusal)
    progress = _of_stream(status) if kind == "stream" else _of_pipeline(status)
    return kind, name, status["state"], status["error"]["detail"] if status["error"] else progress


def _of_stream(status: dict[str, Any]) -> str:
    return str(status["window"]["caption"]) if status["window"] else ""


def _of_pipeline(status: dict[str, Any]) -> str:
    lag = "" if status["lag"] is None else f" · lag {status['lag']:,}"
    line = f"{status['rows_written']:,} written · {status['rows_dead_lettered']:,} set aside{lag}"
    if reasons := status["last_run"] and status["last_run"]["incomplete_reasons"]:
        return f"{line} · last run not complete: {', '.join(reasons)}"
    return line
