"""Fields that keep their stored value when a save omits them, such as secrets."""

import functools
from typing import Any

import httpx

from headrace_catalog.documents.users import checked_user
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import StoredDocument
from headrace_catalog.store.encryption import Body
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import USERS, Kind
from headrace_shared.core.errors import Invalid
from headrace_shared.http.validation import validated
from headrace_shared.models.connections.base import TunnelledConnection
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.web import WebConnection

ADDRESS_FIELDS = ("host", "bootstrap_servers", "url", "endpoint", "token_url")
BASTION_FIELDS = ("host", "port", "host_key")


def with_stored_fields(keyring: Keyring, kind: Kind, given: Any, old: StoredDocument | None) -> Any:
    """Validates a body to be saved, together with the stored fields, as some rules need both."""
    if kind is USERS:
        return checked_user(validated(kind.adapter, given), old)
    document = for_a_probe(keyring, kind, given, old)
    if isinstance(document, TunnelledConnection) and document.ssh and not document.ssh.host_key:
        raise Invalid.at(
            "ssh.host_key",
            "This field is required. To see the key that the bastion offers, probe the connection "
            "without it.",
        )
    return document


def for_a_probe(keyring: Keyring, kind: Kind, given: Any, old: StoredDocument | None) -> Any:
    """The same, but it may lack its bastion's host key, which a probe finds out."""
    if not (old and isinstance(given, dict) and given.get("type") == old.body.get("type")):
        return _with_plaintext_use(validated(kind.adapter, given))
    body = encryption.join(_with_stored_logins(given, old), old.secrets, keyring)
    document = _inheriting(kind, body, old) or _with_plaintext_use(validated(kind.adapter, body))
    if isinstance(document, WebConnection):
        _require_same_server_for_headers(document, given, old)
    if isinstance(document, KafkaConnection):
        _require_same_servers_for_secrets(document, given, old)
    return document


def _with_stored_logins(given: Body, old: StoredDocument) -> Body:
    """Adds the logins and users that it omits."""
    stored, edits = old.body.get("logins"), given.get("logins", {})
    if not (stored and isinstance(edits, dict)):
        return given
    edited = {
        label: stored.get(label, {}) | login if isinstance(login, dict) else login
        for label, login in edits.items()
    }
    return given | {"logins": stored | edited}


def _inheriting(kind: Kind, body: Body, old: StoredDocument) -> PlaintextRule | None:
    """A file written before the upgrade that allowed plaintext must not break its connection."""
    if old.body.get("plaintext_use") != "inherited":
        return None
    document: PlaintextRule = validated(
        kind.adapter, {"allow_plaintext": True} | body | {"plaintext_use": "inherited"}
    )
    has_moved = any(getattr(document, name, None) != old.body.get(name) for name in ADDRESS_FIELDS)
    has_moved = has_moved or _has_another_bastion(document, old)
    if isinstance(document, KafkaConnection) and document.exposing_url_fields():
        return None  # the upgrade allowed plaintext only towards the brokers
    still_holds = document.allow_plaintext and document.relies_on_plaintext() and not has_moved
    return document if still_holds else None


def _with_plaintext_use(document: Any) -> Any:
    if not isinstance(document, PlaintextRule):
        return document
    use = "allowed" if document.relies_on_plaintext() else None
    return document.model_copy(update={"plaintext_use": use})


def _require_same_server_for_headers(
    connection: WebConnection, given: Body, old: StoredDocument
) -> None:
    """Otherwise whoever may edit the URL could send stored headers to their own server."""
    kept = sorted(connection.header_values().keys() - (given.get("headers") or {}).keys())
    has_another_url = _is_another_server(old.body["url"], connection.url)
    if kept and (has_another_url or _has_another_bastion(connection, old)):
        field = "url" if has_another_url else "ssh"
        raise Invalid.at(
            "headers",
            f"A stored header goes only to the server that it was saved for. With this `{field}`, "
            f"give {', '.join(kept)} again, or null.",
        )


def _require_same_servers_for_secrets(
    connection: KafkaConnection, given: Body, old: StoredDocument
) -> None:
    for path, (url_field, url) in connection.urls_of_secrets().items():
        if not encryption.leaves_out(given, path):
            continue
        saved_url: Any = functools.reduce(dict.__getitem__, url_field.split("."), old.body)
        if _is_another_server(saved_url, url):
            raise Invalid.at(
                path,
                "A stored secret goes only to the server that it was saved for. With this "
                f"`{url_field}`, give it again, or null.",
            )


def _has_another_bastion(connection: object, old: StoredDocument) -> bool:
    """The bastion decides which machine a host's name leads to, and its key says who it is."""
    ssh, saved = getattr(connection, "ssh", None), old.body.get("ssh", {})
    return any(getattr(ssh, name, None) != saved.get(name) for name in BASTION_FIELDS)


def _is_another_server(saved_url: str, url: str) -> bool:
    before, after = httpx.URL(saved_url), httpx.URL(url)
    loses_tls = (before.scheme, after.scheme) == ("https", "http")
    return loses_tls or (before.host, before.port) != (after.host, after.port)
