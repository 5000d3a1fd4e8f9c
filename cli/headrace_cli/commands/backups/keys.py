"""Whether the place of a restore has the keys that the backup's contents depend on."""

import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from headrace_cli.commands.backups.archive import Manifest
from headrace_cli.commands.backups.errors import Refused
from headrace_cli.serve.keys import find_key, new_key, save_key, variable_of
from headrace_cli.serve.keys_in_use import LOST_WITHOUT
from headrace_shared.state.data_folder import KEYS_FOLDER

HASH_ROUNDS = 100_000
SECRETS_NAMED = 5


def check_of(service_key: str, taken_at: datetime) -> str:
    """Recognises the key, and does not reveal it."""
    salt = f"headrace backup {taken_at:%Y-%m-%d %H:%M:%S.%f}".encode()
    return hashlib.pbkdf2_hmac("sha256", service_key.encode(), salt, HASH_ROUNDS)[:8].hex()


class RestoreKeys:
    """From the environment or the data folder, where `headrace serve` will look for them."""

    def __init__(self, data_dir: Path, *, may_be_lost: bool) -> None:
        self.warnings: list[str] = []
        self._data_dir = data_dir
        self._may_be_lost = may_be_lost
        self._found = {name: find_key(name, data_dir, os.environ) for name in LOST_WITHOUT}
        self._values = {name: key.value if key else new_key() for name, key in self._found.items()}
        self._replaced: list[str] = []

    @property
    def secret_key(self) -> str:
        """A new one if there is none, since a migration may have to encrypt something."""
        return self._values["secret-key"]

    def require_secret_key(self, unreadable: Sequence[str]) -> None:
        if unreadable:
            named = ", ".join(unreadable[: None if self._may_be_lost else SECRETS_NAMED])
            self._lacks("secret-key", f"No key opens {len(unreadable):,} of them: {named}.")

    def require_service_key(self, manifest: Manifest) -> None:
        """Call it if any check has a history."""
        key, expected = self._found["service-key"], manifest.service_key_check
        if key is None:
            self._lacks("service-key", "There is no such key here.")
        elif expected and check_of(key.value, manifest.taken_at) != expected:
            self._lacks("service-key", "The key here is another one.")

    def has(self, name: str) -> bool:
        return self._found[name] is not None

    def save_replacements(self) -> None:
        """Otherwise `headrace serve` would go on asking for the keys that were given up."""
        for name in self._replaced:
            save_key(name, self._values[name], self._data_dir)

    def _lacks(self, name: str, finding: str) -> None:
        variable = variable_of(name)
        problem = f"In this backup, {LOST_WITHOUT[name]} depend on the original {variable}."
        if not self._may_be_lost:
            raise Refused(
                f"{problem} {finding} Set that variable, or put the key in "
                f"{self._data_dir / KEYS_FOLDER / name}. To do without them, give --lost-keys."
            )
        self.warnings.append(f"{problem} {finding}")
        if not self.has(name):
            self._replaced.append(name)
