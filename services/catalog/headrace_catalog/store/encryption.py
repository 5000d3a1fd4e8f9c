"""Keeps a document's secrets apart from its body, each encrypted under its dotted path.

A path is a field, a field of a part, a header, or a member's password: `password`,
`schedule.webhook`, `headers.X-Key`, `logins.s07.password`.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, SecretStr

from headrace_catalog.store.keyring import Keyring
from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import UNREADABLE
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.web import WebConnection

Body = dict[str, Any]

HEADER_PREFIX = "headers."
LOGIN_PREFIX = "logins."
WEBHOOK = "schedule.webhook"


def split(
    document: BaseModel, keyring: Keyring, earlier: Mapping[str, str]
) -> tuple[Body, dict[str, str]]:
    """The body without secrets, and the secrets encrypted. Unchanged ones keep their ciphertext."""
    body, sealed = _without_secrets(document, document.model_dump(mode="json")), {}
    for path, clear in _secrets(document):
        is_unchanged = path in earlier and clear == _decrypted(earlier[path], keyring)
        sealed[path] = earlier[path] if is_unchanged else keyring.seal(clear)
    if "secrets_set" in body:
        body["secrets_set"] = sorted(sealed)
    return body, sealed


def without_defaults(document: BaseModel) -> Body:
    """The shortest body that means the same. It has no secret."""
    body = document.model_dump(
        mode="json", exclude_defaults=True, exclude={"name", "plaintext_use"}
    )
    return _without_secrets(document, body)


def join(body: Body, sealed: Mapping[str, str], keyring: Keyring) -> Body:
    """The body, with each secret that it leaves out."""
    body = copy.deepcopy(body) if sealed else body
    for path, seal in sealed.items():
        if leaves_out(body, path):
            parent, key = _place(body, path)
            parent[key] = _decrypted(seal, keyring)
    return body


def missing(given: Body, sealed: Mapping[str, str]) -> list[str]:
    """The secrets that a valid body's `secrets_set` expects to keep, but that are not stored."""
    expected = set(given.get("secrets_set", ())) - sealed.keys()
    return sorted(path for path in expected if leaves_out(given, path))


def require_none_lost(given: Body, sealed: Mapping[str, str]) -> None:
    """A missing password fails the next login. A missing header or webhook would go unnoticed."""
    for path in missing(given, sealed):
        if path == WEBHOOK or path.startswith(HEADER_PREFIX):
            raise Invalid.at(
                path,
                "`secrets_set` names it, but there is no stored value to keep. Give it a value, "
                "or null.",
                code="secret_missing",
            )


def _secrets(document: BaseModel) -> Iterator[tuple[str, str]]:
    if isinstance(document, BaseConnection):
        yield from document.secrets().items()
    else:
        held = _secret_fields(document)
        yield from ((path, secret.get_secret_value()) for path, secret in held if secret)


def _without_secrets(document: BaseModel, body: Body) -> Body:
    if isinstance(document, WebConnection):
        body.pop("headers", None)
    logins = {label: each for label, each in body.pop("logins", {}).items() if each is not None}
    for login in logins.values():
        login.pop("password", None)
    if logins:
        body["logins"] = logins
    for path, secret in _secret_fields(document):
        if secret or path != WEBHOOK:  # a reply says `"webhook": null` when there is none
            parent, key = _place(body, path)
            parent.pop(key, None)
    return body


def _secret_fields(model: BaseModel, prefix: str = "") -> Iterator[tuple[str, SecretStr | None]]:
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if SecretStr in get_args(field.annotation):
            yield prefix + name, value
        elif isinstance(value, BaseModel):
            yield from _secret_fields(value, f"{prefix}{name}.")


def _decrypted(seal: str, keyring: Keyring) -> str:
    clear = keyring.open(seal)
    return UNREADABLE if clear is None else clear


def leaves_out(body: Body, path: str) -> bool:
    """False where it gives a value or null, or has no place for one, as with no `schedule`."""
    if path.startswith(LOGIN_PREFIX):
        logins = body.get("logins", {})
        login = logins.get(_label_in(path), {}) if isinstance(logins, dict) else None
        return isinstance(login, dict) and "password" not in login
    part, _, key = path.partition(".")
    if not key:
        return part not in body
    parent = body.get(part, {} if path.startswith(HEADER_PREFIX) else None)
    return isinstance(parent, dict) and key.lower() not in map(str.lower, parent)


def _place(body: Body, path: str) -> tuple[Body, str]:
    """The object that holds the secret, and its key there. A header's name may have dots."""
    if path.startswith(LOGIN_PREFIX):
        return body.setdefault("logins", {}).setdefault(_label_in(path), {}), "password"
    if path.startswith(HEADER_PREFIX):
        body.setdefault("headers", {})
    part, _, key = path.partition(".")
    return (body[part], key) if key else (body, part)


def _label_in(path: str) -> str:
    """A label may be any text, with dots too."""
    return path.removeprefix(LOGIN_PREFIX).removesuffix(".password")
