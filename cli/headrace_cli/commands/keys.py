"""`headrace keys rotate`."""

import asyncio
import os
from pathlib import Path
from typing import Any

import typer

from headrace_cli.serve.command import DataDir
from headrace_cli.session import connected
from headrace_cli.terminal import Exit, fail, warn
from headrace_shared.core.secret_files import FILE_SUFFIX
from headrace_shared.core.services import DEFAULT_DATA_DIR
from headrace_shared.state.data_folder import sqlite_file

app = typer.Typer(help="The key that encrypts stored secrets.", no_args_is_help=True)


@app.command()
def rotate(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Encrypt every stored secret again with HEADRACE_SECRET_KEY.

    It asks the running server. Given the catalog's own HEADRACE_SECRET_KEY and
    HEADRACE_OLD_SECRET_KEYS, and no HEADRACE_TOKEN, it opens the storage itself.
    """
    if _is_set("HEADRACE_TOKEN") or not _is_set("HEADRACE_OLD_SECRET_KEYS"):
        with connected() as api:
            rotation = api.post("/v1/keys/rotate")
    else:
        rotation = _rotate_in_storage(data_dir)
    typer.echo(f"Secrets now under the current key: {rotation['rotated']}")
    for secret in rotation["unreadable"]:
        warn(f"No key opens {secret}. Add its key to HEADRACE_OLD_SECRET_KEYS, or enter it again.")
    raise typer.Exit(Exit.INCOMPLETE if rotation["unreadable"] else Exit.SUCCESS)


def _is_set(variable: str) -> bool:
    return bool(os.environ.get(variable) or os.environ.get(variable + FILE_SUFFIX))


def _rotate_in_storage(data_dir: Path) -> dict[str, Any]:
    from pydantic import ValidationError

    from headrace_catalog.app import rotate_without_serving
    from headrace_catalog.settings import UNUSED_KEY, CatalogSettings
    from headrace_cli.serve.service import explain_settings
    from headrace_shared.core.errors import Unavailable

    try:
        settings = CatalogSettings(
            data_dir=data_dir, admin_token=UNUSED_KEY, service_key=UNUSED_KEY
        )
    except ValidationError as error:
        fail(explain_settings(error), Exit.USAGE)
    if not (settings.database_url or sqlite_file(data_dir, "catalog").exists()):
        fail(f"There is no catalog in {data_dir}. Give --data-dir or HEADRACE_DATABASE_URL.")
    try:
        return asyncio.run(rotate_without_serving(settings)).model_dump()
    except Unavailable as error:
        fail(error.detail)
