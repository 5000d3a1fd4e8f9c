"""`headrace status`."""

from typing import Annotated, Any

import typer

from headrace import ApiError
from headrace.api import Api
from headrace_cli.commands.latest_runs import latest_run_lines
from headrace_cli.session import connected
from headrace_cli.terminal import Exit, print_lines

TROUBLE = (
    *("down", "unknown", "error", "retrying", "held", "failed"),
    *("partial", "mismatch", "inconclusive"),
)
_PLAINTEXT_RISK = "may send its credential without verified TLS"
_PLAINTEXT_DETAILS = {
    "allowed": _PLAINTEXT_RISK,
    "inherited": f"{_PLAINTEXT_RISK}, as it did before the upgrade",
}


def status(
    runs: Annotated[
        bool, typer.Option("--runs", help="Also show how each saved source and check last ran.")
    ] = False,
) -> None:
    """Show each service, stream and pipeline. Exits with 3 if any needs attention."""
    with connected() as api:
        try:
            services = api.get("/readyz")["services"]
        except ApiError as refusal:
            if not (services := refusal.problem.get("services")):
                raise
        lines = [("service", name, state, "") for name, state in services.items()]
        statuses = {}
        if services["catalog"] == "ready":
            statuses = _statuses(api)
            for (kind, name), each in statuses.items():
                lines.append((kind, name, each["state"], _detail(kind, each)))
            lines += _plaintext_lines(api)
            if runs and services["query-runner"] == "ready":
                lines += latest_run_lines(api)
    print_lines(("kind", "name", "state", "detail"), lines)
    needs_attention = any(each.get("needs_attention") for each in statuses.values())
    is_in_trouble = any(state in TROUBLE for _, _, state, _ in lines)
    raise typer.Exit(Exit.INCOMPLETE if needs_attention or is_in_trouble else Exit.SUCCESS)


def _statuses(api: Api) -> dict[tuple[str, str], dict[str, Any]]:
    found = {}
    for kind in ("stream", "pipeline"):
        for name in [each["name"] for each in api.items(f"/v1/{kind}s")]:
            try:
                found[kind, name] = api.get(f"/v1/{kind}s/{name}/status")
            except ApiError as refusal:
                found[kind, name] = {"state": "unknown", "error": {"detail": str(refusal)}}
    return found


def _plaintext_lines(api: Api) -> list[tuple[str, str, str, str]]:
    """The connections that rely on `allow_plaintext`. Only an admin can see that."""
    return [
        ("connection", each["name"], "plaintext", _PLAINTEXT_DETAILS[use])
        for each in api.items("/v1/connections")
        if (use := each.get("plaintext_use"))
    ]


def _detail(kind: str, status: dict[str, Any]) -> str:
    if status["error"]:
        return str(status["error"]["detail"])
    return _of_stream(status) if kind == "stream" else _of_pipeline(status)


def _of_stream(status: dict[str, Any]) -> str:
    return str(status["window"]["caption"]) if status["window"] else ""


def _of_pipeline(status: dict[str, Any]) -> str:
    lag = "" if status["lag"] is None else f" · lag {status['lag']:,}"
    line = f"{status['rows_written']:,} written · {status['rows_dead_lettered']:,} set aside{lag}"
    if filtered := status["rows_filtered"]:
        line += f" · {filtered:,} filtered out"
    if held := status["dead_letter_rows"]:
        line += f" · {held:,} in the dead letters"
    if ambiguous := status["rows_ambiguous"]:
        line += f" · {ambiguous:,} with a default that may stand for null"
    if columns := status["null_columns"]:
        line += f" · null in every recent row: {', '.join(columns)}"
    if reasons := status["last_run"] and status["last_run"]["incomplete_reasons"]:
        return f"{line} · last run not complete: {', '.join(reasons)}"
    return line
