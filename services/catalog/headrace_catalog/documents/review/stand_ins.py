"""Saving a document, in a draft that is never stored, without the values of its hidden fields."""

import copy
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from headrace_catalog.documents.hidden_fields import ABSENT, Path, value_at
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import StoredDocument
from headrace_catalog.store.keyring import Keyring
from headrace_shared.core.errors import FieldError, Invalid, Problem
from headrace_shared.core.wording import field_name
from headrace_shared.models.base import UNREADABLE

_HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN70o/VKDkqTTRiOYjP7m9m4QQ/ai/sT0xOJ0KeXjisw"
# Tried in turn, after the field's own text, until the field takes one.
_STAND_INS = (
    UNREADABLE,
    "localhost",
    "1",
    "https://localhost",
    "2000-01-01",
    "select 1",
    _HOST_KEY,
    ABSENT,
)
_ADVICE = "This was checked without its value. If that is no secret, write it in the file"
_MAX_ATTEMPTS = 100  # each validates the whole document

T = TypeVar("T")


def references_among(given: Any, paths: Collection[Path]) -> set[Path]:
    """Any other value is a guess. If it stayed hidden, it would be compared with the stored one."""
    return {
        path for path in paths if isinstance(text := value_at(given, path), str) and "${" in text
    }


async def saved_without_values(
    save: Callable[[Any], Awaitable[T]],
    given: Any,
    hidden: Collection[Path],
    old: StoredDocument | None,
    keyring: Keyring,
) -> tuple[T, list[str]]:
    """The result of `save`, and the fields that were not compared.

    A secret that is given is not compared either, or a reviewer's token could test guesses.
    """
    whole = encryption.join(old.body, old.secrets, keyring) if old else {}
    secrets = {
        path: secret
        for path, secret in _only_in(whole, old.body if old else {})
        if value_at(given, path) not in (ABSENT, None, "")
    }
    unknown = [path for path in hidden if path not in secrets]
    skipped = sorted(map(field_name, [*secrets, *unknown]))
    stored = {
        path: value for path in unknown if (value := value_at(whole, path)) not in (ABSENT, None)
    }
    if stored:
        with suppress(Problem):  # its message could quote a stored value
            rest = [path for path in unknown if path not in stored]
            return await _with_stand_ins(save, _with(given, secrets | stored), rest), skipped
    return await _with_stand_ins(save, _with(given, secrets), unknown), skipped


async def _with_stand_ins(
    save: Callable[[Any], Awaitable[T]], given: Any, unknown: Collection[Path]
) -> T:
    chosen: dict[Path, Any] = {}
    untried = {path: list(_STAND_INS) for path in unknown}
    first_errors: dict[Path, FieldError] = {}
    attempts = 0
    while True:
        attempts += 1
        try:
            return await save(_with(given, chosen))
        except Invalid as refusal:
            refused = {p: error for error in refusal.errors for p in unknown if _is_about(error, p)}
            if not refused:
                raise
            first_errors = refused | first_errors
            for path in refused:
                if not untried[path] or attempts == _MAX_ATTEMPTS:
                    message = f"{first_errors[path].message.rstrip('.')}. {_ADVICE}"
                    raise Invalid.at(field_name(path), message) from None
                chosen[path] = untried[path].pop(0)


def _is_about(error: FieldError, path: Path) -> bool:
    """A rule about several fields names the one at fault, as in "In `default`: …"."""
    field = field_name(path)
    if error.message.startswith("In `"):
        named = f"{error.field}.{error.message.split('`')[1]}".removeprefix("body.")
        return field == named or field.startswith(f"{named}[")
    return error.field == field


def _only_in(whole: Any, body: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(whole, dict):
        for key, value in whole.items():
            yield from _only_in(value, value_at(body, [key]), (*path, key))
    elif body is ABSENT:
        yield path, whole


def _with(given: Any, values: Mapping[Path, Any]) -> Any:
    body = copy.deepcopy(given) if values else given
    for (*parents, last), value in values.items():
        parent = value_at(body, parents)
        if value is not ABSENT:
            parent[last] = value
        elif isinstance(parent, dict):
            del parent[last]
    return body
