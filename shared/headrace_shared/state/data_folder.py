"""What is where in the data folder. It imports no database library, so any process may use it."""

from pathlib import Path

from headrace_shared.core.services import Service

KEYS_FOLDER = "keys"
LOCK_FILE = "lock"
UNFINISHED_RESTORE = "unfinished-restore"
"""A file that exists from before a restore's first write until after its last."""


def sqlite_file(data_dir: Path, service: Service) -> Path:
    return data_dir / f"{service}.db"


def unfinished_restore_message(data_dir: Path) -> str:
    return (
        f"A restore into {data_dir} has not finished. If it is no longer running, delete all that "
        f"is there except {KEYS_FOLDER}/, and restore again."
    )
