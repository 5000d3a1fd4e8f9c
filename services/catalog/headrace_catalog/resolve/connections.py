"""Connections with their secrets, for a caller who has the rights to them."""

import re
from collections.abc import Iterable
from typing import Any

from headrace_catalog.auth.permissions import Permissions, access_to
from headrace_catalog.documents.omitted_fields import for_a_probe
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import StoredDocument
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import CONNECTIONS, USERS
from headrace_shared.core.identity import Caller
from headrace_shared.http.routing import require_admin
from headrace_shared.models.base import NAME_PATTERN, UNREADABLE, Access
from headrace_shared.models.internal.resolved import (
    RequiredRights,
    ResolvedConnection,
    unreadable_secrets,
)
from headrace_shared.models.results import Failure


class Connections:
    def __init__(self, permissions: Permissions, keyring: Keyring) -> None:
        self._permissions = permissions
        self._store = permissions.store
        self._keyring = keyring
        self._decrypted: dict[str, ResolvedConnection] = {}

    async def get(self, name: str, access: Access) -> ResolvedConnection:
        if access == "query":
            return self.decrypted(await self._permissions.connection_to_query(name))
        return self.decrypted(await self._permissions.get(CONNECTIONS, name))

    async def existing(self, names: Iterable[str], access: Access) -> dict[str, ResolvedConnection]:
        """Leaves out a name that no connection has. Raises if the caller lacks `access` to one."""
        found = await self._store.named(CONNECTIONS, set(names))
        return {
            name: self.decrypted(stored)
            if access_to(stored, self._permissions.caller) in (access, "query")
            else await self.get(name, access)
            for name, stored in found.items()
        }

    async def named_by_rows(
        self, names: list[str], rights: RequiredRights
    ) -> dict[str, ResolvedConnection | Failure]:
        valid = [name for name in names if re.fullmatch(NAME_PATTERN, name)]
        found = await self._store.named(CONNECTIONS, valid)
        users = await self._store.named(USERS, rights.authors)
        authors = [_as_caller(name, users.get(name)) for name in rights.authors]
        return {name: self._for_row(name, found.get(name), rights, authors) for name in names}

    async def unsaved(self, body: dict[str, Any]) -> ResolvedConnection:
        require_admin(self._permissions.caller, "try a connection that is not saved")
        saved = await self._store.get(CONNECTIONS, body["name"]) if body.get("name") else None
        settings = for_a_probe(self._keyring, CONNECTIONS, body, saved)
        return _resolved("unsaved", settings.name or "unsaved", settings)

    def decrypted(self, stored: StoredDocument) -> ResolvedConnection:
        """Checks no rights."""
        if stored.name not in self._decrypted:
            self._decrypted[stored.name] = decrypted(stored, self._keyring)
        return self._decrypted[stored.name]

    def _for_row(
        self,
        name: str,
        stored: StoredDocument | None,
        rights: RequiredRights,
        authors: list[Caller],
    ) -> ResolvedConnection | Failure:
        access = access_to(stored, self._permissions.caller) if stored else None
        if stored is None or access is None:
            return unknown_connection(name)
        if access not in (rights.access, "query"):
            return Failure(
                code="connection_not_allowed",
                detail=f"You have `view` on the connection '{name}', which runs saved sources "
                "only. Ask an admin for `query`.",
            )
        for author in authors:
            if access_to(stored, author) != "query":
                return Failure(
                    code="connection_not_allowed",
                    detail=f"'{author.user}' saved this source or its member query, and lacks "
                    f"`query` on the connection '{name}'. Give them that, or have somebody who "
                    "has it edit the source.",
                )
        return self.decrypted(stored)


def unknown_connection(name: str) -> Failure:
    return Failure(
        code="unknown_connection",
        detail=f"There is no connection named '{name}' that you have access to. Correct the "
        "member, or ask an admin.",
    )


def _as_caller(name: str, user: StoredDocument | None) -> Caller:
    """A deleted or disabled user has no rights."""
    if user is None or user.body.get("disabled"):
        return Caller(user=name, admin=False, groups=())
    return Caller(user=name, admin=user.body["admin"], groups=tuple(user.body["groups"]))


def decrypted(stored: StoredDocument, keyring: Keyring) -> ResolvedConnection:
    """Checks no rights."""
    body = encryption.join(stored.body, stored.secrets, keyring)
    return _resolved(stored.id, stored.name, CONNECTIONS.adapter.validate_python(body))


def _resolved(connection_id: str, name: str, settings: Any) -> ResolvedConnection:
    paths = [
        path
        for path, secret in settings.secrets().items()
        if secret == UNREADABLE and not path.startswith(encryption.LOGIN_PREFIX)
    ]
    unreadable = unreadable_secrets(name, paths) if paths else None
    return ResolvedConnection(id=connection_id, name=name, settings=settings, unreadable=unreadable)
