"""The keys of `headrace serve`: from the environment, or else generated once in its data folder."""

import os
import secrets
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from headrace_shared.core.secret_files import FILE_SUFFIX, SecretFileError, secret_setting

CATALOG_ONLY = ("HEADRACE_ADMIN_TOKEN", "HEADRACE_SECRET_KEY", "HEADRACE_OLD_SECRET_KEYS")


@dataclass(frozen=True)
class Key:
    value: str
    file: Path | None
    """None when the environment gave it."""
    is_new: bool = False


def load_keys(data_dir: Path, environment: Mapping[str, str]) -> dict[str, Key]:
    """The keys, by the name of their environment variable."""
    keys = {}
    for name in ("admin-token", "secret-key", "service-key"):
        variable = f"HEADRACE_{name.upper().replace('-', '_')}"
        try:
            given = secret_setting(variable, environment)
        except SecretFileError as error:
            sys.exit(f"Headrace cannot start.\n{variable}{FILE_SUFFIX}: {error}")
        keys[variable] = Key(given, None) if given else _read_or_create(data_dir / "keys" / name)
    return keys


def _read_or_create(file: Path) -> Key:
    if file.exists():
        return Key(file.read_text().strip(), file)
    value = f"hr_{secrets.token_urlsafe(32)}"
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_suffix(".new")  # a crash must not leave half a key
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as writing:
        print(value, file=writing, flush=True)
        os.fsync(writing.fileno())
    draft.replace(file)
    return Key(value, file, is_new=True)
