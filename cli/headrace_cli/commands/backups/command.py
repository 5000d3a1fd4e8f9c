"""The command lines of `headrace backup` and `headrace restore`."""

import asyncio
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from headrace_cli.commands.backups.errors import Refused
from headrace_cli.serve.command import DataDir
from headrace_cli.terminal import Exit, fail, inform, messages, plain, print_lines, warn
from headrace_shared.core.services import DEFAULT_DATA_DIR
from headrace_shared.core.wording import counted

T = TypeVar("T")


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write. It may be an earlier backup.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    without_files: Annotated[
        bool, typer.Option("--without-files", help="Leave out the files folder.")
    ] = False,
) -> None:
    """Copy all that Headrace stores, but for its keys, into one file. It may be running.

    It reads the data folder, or HEADRACE_DATABASE_URL if that is set, and HEADRACE_FILES_DIR.
    Exits with 3 if the backup was made but lacks a file.
    """
    from headrace_cli.commands.backups.taking import take_backup

    taken = _run(take_backup(file, data_dir, with_files=not without_files), "No backup was made.")
    counts = f"{counted(taken.rows, 'row')} and {counted(taken.files, 'file')}"
    messages().print(plain(f"Backed up {counts} from {taken.place} to {file}.", "bold"))
    inform("It has no keys. Keep HEADRACE_SECRET_KEY and HEADRACE_SERVICE_KEY somewhere else.")
    if taken.has_clear_secrets:
        warn("This is release 0.1.0's data, in which headers and webhooks are not encrypted.")
    _finish(taken.warnings)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `headrace backup` wrote.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    revoke_tokens: Annotated[
        bool,
        typer.Option("--revoke-tokens", help="Revoke every token. The admin token still works."),
    ] = False,
    lost_keys: Annotated[
        bool,
        typer.Option("--lost-keys", help="Do without the secrets and history that need a key."),
    ] = False,
) -> None:
    """Restore a backup into an empty data folder, and list the tokens that are valid again.

    With HEADRACE_DATABASE_URL, the tables go into that PostgreSQL database. It needs the original
    HEADRACE_SECRET_KEY and HEADRACE_SERVICE_KEY, in the environment or in the folder's keys/.
    """
    from headrace_cli.commands.backups.restoring import restore_backup

    work = restore_backup(file, data_dir, revoke_tokens=revoke_tokens, lost_keys=lost_keys)
    restored = _run(work, "The backup was not restored.")
    time = f"{restored.taken_at:%Y-%m-%d %H:%M:%S} UTC"
    messages().print(plain(f"Restored the backup of {time} into {restored.place}.", "bold"))
    tokens = counted(len(restored.tokens), "token")
    if revoke_tokens:
        inform(f"Revoked {tokens}. Sign in with HEADRACE_ADMIN_TOKEN, or with keys/admin-token.")
    elif restored.tokens:
        inform(f"Valid again, even if revoked after the backup: {tokens}.")
        print_lines(
            ("user", "id", "expires", "description"),
            [
                (t.user_name, t.id, f"{t.expires_at or 'never'}", t.description)
                for t in restored.tokens
            ],
        )
    if restored.pipelines:
        inform(f"Held until `headrace resolve-restore`: {', '.join(restored.pipelines)}.")
    _finish(restored.warnings)


def _run(work: Coroutine[Any, Any, T], outcome: str) -> T:
    from pydantic import ValidationError

    from headrace_cli.serve.service import explain_settings

    # SIGTERM must clean up too. Asyncio's own handler would wait for a large file to be copied.
    earlier = {each: signal.signal(each, _interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        return asyncio.run(work)
    except Refused as refusal:
        fail(f"{outcome} {refusal}")
    except ValidationError as error:
        fail(explain_settings(error), Exit.USAGE)
    except OSError as error:
        fail(f"{outcome} {error}")
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def _finish(warnings: list[str]) -> None:
    for warning in warnings:
        warn(warning)
    raise typer.Exit(Exit.INCOMPLETE if warnings else Exit.SUCCESS)
