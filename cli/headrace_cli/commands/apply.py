"""`headrace apply`, `headrace export` and `headrace schema`."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from headrace import ApiError
from headrace.api import Api
from headrace_cli.definitions import diff
from headrace_cli.definitions.files import contents
from headrace_cli.definitions.reading import KINDS, Definitions
from headrace_cli.definitions.references import filled_values
from headrace_cli.definitions.writing import as_yaml
from headrace_cli.session import connected
from headrace_cli.terminal import Exit, fail, inform, warn


def apply(
    paths: Annotated[
        list[Path],
        typer.Option(
            "--file",
            "-f",
            exists=True,
            allow_dash=True,
            help="A YAML file, a folder of them, or - for stdin.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change, and what would be lost.")
    ] = False,
    skip_secrets: Annotated[
        bool,
        typer.Option(
            "--skip-secrets", help="With --dry-run: read no variable or file that the YAML names."
        ),
    ] = False,
    prune: Annotated[
        bool,
        typer.Option("--prune", help="Delete definitions that the files omit, section by section."),
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Prune pipelines that hold undelivered rows or dead letters."),
    ] = False,
) -> None:
    """Save the definitions in YAML files: all of them, or none if one is wrong."""
    if skip_secrets and not dry_run:
        fail(
            "--skip-secrets needs --dry-run. To save without a secret, leave its field out: the "
            "stored value is kept.",
            Exit.USAGE,
        )
    with connected() as api:
        types = {each["type"] for each in api.items("/v1/drivers") if each["verified"]}
        definitions = Definitions(None if skip_secrets else os.environ, types)
        for file, content in contents(paths, follows_links=not skip_secrets):
            definitions.read(file, content)
        for warning in definitions.warnings:
            warn(warning)
        if definitions.errors:
            fail("\n".join([*definitions.errors, "Nothing was changed."]))
        if not definitions.bodies:
            fail(f"There are no definitions in {', '.join(map(str, paths))}.")
        route = "/v1/definitions/review" if skip_secrets else "/v1/definitions"
        options = {"prune": prune, "force": force} | ({} if skip_secrets else {"dry_run": dry_run})
        _report(_send(api, route, definitions, options), definitions, dry_run)
    if prune and (absent := [kind for kind in KINDS if kind not in definitions.bodies]):
        inform(f"Not pruned, as no file has the section: {', '.join(absent)}.")


def export(
    output: Annotated[
        typer.FileTextWrite,
        typer.Option("--output", "-o", encoding="utf-8", lazy=True, help="A file to write."),
    ] = "-",  # type: ignore[assignment]
) -> None:
    """Write all definitions as YAML, without their secrets."""
    with connected() as api:
        output.write(as_yaml(api.get("/v1/definitions")["definitions"]))


def schema() -> None:
    """Print the JSON Schema of definition files, for an editor."""
    from headrace_cli.definitions.schema import schema_text  # the models take long to load

    typer.echo(schema_text(), nl=False)


def _send(
    api: Api, route: str, definitions: Definitions, options: dict[str, bool]
) -> list[dict[str, Any]]:
    hidden = [path for path, _ in filled_values(definitions.bodies)]
    try:
        applied = api.post(route, {"definitions": definitions.bodies, "hidden": hidden, **options})
    except ApiError as refusal:
        lines = [definitions.explain(**error) for error in refusal.problem.get("errors", [])]
        if refusal.code == "pipeline_not_empty":
            lines = [str(refusal).replace("`force`", "--force")]
        if refusal.code == "out_of_scope":
            lines = ["A token with the scope `review` needs --dry-run and --skip-secrets."]
        fail("\n".join([*(lines or [str(refusal)]), "Nothing was changed."]))
    return list(applied["changes"])


def _report(changes: list[dict[str, Any]], definitions: Definitions, dry_run: bool) -> None:
    for change in changes:
        kind, name = change["kind"], change["name"]
        if change["action"] != "keep" or change["not_compared"]:
            lines = diff.lines_of(change, definitions.bodies.get(kind, {}).get(name))
            typer.echo("\n".join(lines) + ("\n" if dry_run else ""))
        for secret in change["secrets_missing"]:
            warn(f"{kind}/{name} has no {secret} on this server. Add {_where_to_add(secret)}.")
    count = Counter(change["action"] for change in changes)
    inform(
        ("Dry run: " if dry_run else "")
        + f"{count['create']} created, {count['update']} updated, {count['delete']} deleted, "
        + f"{count['keep']} unchanged."
    )
    if skipped := sum(len(change["not_compared"]) for change in changes):
        inform(f"Values that were not compared, and may change: {skipped}.")
    if losing := [f"{each['kind']}/{each['name']}" for each in changes if each["losses"]]:
        warn(f"Something would be lost (the lines with `!`) in: {', '.join(losing)}.")


def _where_to_add(secret: str) -> str:
    part, _, key = secret.partition(".")
    if part == "logins":
        return f"`password: ${{NAME}}` to the login '{key.removesuffix('.password')}'"
    return f"`{key}: ${{NAME}}` to its `{part}`" if key else f"`{secret}: ${{NAME}}` to it"
