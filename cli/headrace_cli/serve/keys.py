"""The keys of `headrace serve`: from the environment, or else generated once in its data folder."""

import os
import secrets
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from headrace_cli.serve.keys_in_use import LOST_WITHOUT, keys_in_use
from headrace_shared.core.secret_files import FILE_SUFFIX, SecretFileError, secret_setting
from headrace_shared.state.data_folder import KEYS_FOLDER

NAMES = ("admin-token", "secret-key", "service-key")
CATALOG_ONLY = ("HEADRACE_ADMIN_TOKEN", "HEADRACE_SECRET_KEY", "HEADRACE_OLD_SECRET_KEYS")


@dataclass(frozen=True)
class Key:
    value: str
    file: Path | None
    """None when the environment gave it."""
    is_new: bool = False


def load_keys(data_dir: Path, environment: Mapping[str, str]) -> dict[str, Key]:
    """The keys, by the name of their environment variable."""
    found = {name: find_key(name, data_dir, environment) for name in NAMES}
    missing = [name for name, key in found.items() if key is None]
    if needed := keys_in_use(missing, data_dir, _given("HEADRACE_DATABASE_URL", environment)):
        sys.exit("\n".join(_why_needed(name, data_dir) for name in needed))
    return {
        variable_of(name): key or save_key(name, new_key(), data_dir) for name, key in found.items()
    }


def variable_of(name: str) -> str:
    return f"HEADRACE_{name.upper().replace('-', '_')}"


def find_key(name: str, data_dir: Path, environment: Mapping[str, str]) -> Key | None:
    if given := _given(variable_of(name), environment):
        return Key(given, None)
    file = data_dir / KEYS_FOLDER / name
    return Key(file.read_text().strip(), file) if file.exists() else None


def new_key() -> str:
    return f"hr_{secrets.token_urlsafe(32)}"


def save_key(name: str, value: str, data_dir: Path) -> Key:
    file = data_dir / KEYS_FOLDER / name
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_suffix(".new")  # a crash must not leave half a key
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as writing:
        print(value, file=writing, flush=True)
        os.fsync(writing.fileno())
    draft.replace(file)
    return Key(value, file, is_new=True)


def _given(variable: str, environment: Mapping[str, str]) -> str | None:
    try:
        return secret_setting(variable, environment)
    except SecretFileError as error:
        sys.exit(f"Headrace cannot start.\n{variable}{FILE_SUFFIX}: {error}")


def _why_needed(name: str, data_dir: Path) -> str:
    return (
        f"Headrace did not start: {LOST_WITHOUT[name]} depend on a key that it does not have. Set "
        f"{variable_of(name)}, or put the key in {data_dir / KEYS_FOLDER / name}. If the key is "
        "lost, set a new one to start without them."
    )
