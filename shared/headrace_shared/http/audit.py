"""Lets other services record a user's actions in the catalog's audit log."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import Depends

from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Problem, Unavailable
from headrace_shared.core.identity import Caller
from headrace_shared.http.routing import AnyCaller, provided
from headrace_shared.models.base import Model

AuditAction = Literal[
    "create",
    "update",
    "delete",
    "rotate",
    "replay",
    "skip-gap",
    "restore",
    "resolve-restore",
    "seek",
    "test-webhook",
]


class AuditedAction(Model):
    action: AuditAction
    kind: str
    """A kind of document, as in its path, or `files`, `dead-letters` or `acceptances`."""
    name: str
    """For a file, its path. For dead letters, their pipeline. For an acceptance, its check."""
    fields: list[str]
    """The fields that an update changed, the ids that it concerns, or a new token's scopes."""


class AuditLog:
    """Each entry records the request's caller and request id."""

    def __init__(self, caller: Caller, peers: Peers) -> None:
        self._caller = caller
        self._peers = peers

    async def record(
        self, action: AuditAction, kind: str, name: str, fields: Sequence[str] = ()
    ) -> None:
        """Call it once the request has been checked, and before acting. Raises `Unavailable`.

        An action that then fails still leaves an entry, but no action happens without one.
        """
        body = AuditedAction(action=action, kind=kind, name=name, fields=list(fields))
        try:
            await self._peers.call(
                "catalog", "POST", "/internal/audit", caller=self._caller, body=body
            )
        except Problem as problem:
            raise Unavailable(
                f"Nothing was changed, because the audit log cannot be written. {problem.detail}",
                code="not_recorded",
            ) from None


async def _audit_log(caller: AnyCaller, peers: Annotated[Peers, provided(Peers)]) -> AuditLog:
    return AuditLog(caller, peers)


Audit = Annotated[AuditLog, Depends(_audit_log)]
