"""What `headrace backup` and `headrace restore` need to know of the catalog, and change in it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from headrace_catalog.store.documents import Store
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import CONNECTIONS
from headrace_catalog.store.tables import IS_SESSION, audit, deletion_requests, documents, tokens
from headrace_shared.core.identity import SYSTEM


async def uploaded_paths(store: Store) -> list[str]:
    """The files that were uploaded and not deleted, according to the audit log."""
    latest = sa.select(sa.func.max(audit.c.revision)).where(audit.c.kind == "files")
    query = sa.select(audit.c.name).where(
        audit.c.revision.in_(latest.group_by(audit.c.name)), audit.c.action != "delete"
    )
    return list(await store.connection.scalars(query.order_by(audit.c.name)))


async def connection_paths(store: Store) -> list[str]:
    """Release 0.1.0 did not record uploads, and files can also be put in the folder by hand."""
    bodies = sa.select(documents.c.body).where(documents.c.kind == CONNECTIONS.path)
    return sorted(body["path"] for body in await store.connection.scalars(bodies) if "path" in body)


async def unreadable_secrets(store: Store, secret_keys: Sequence[str]) -> list[str]:
    """As `KIND/NAME.FIELD`."""
    keyring = Keyring(secret_keys) if secret_keys else None
    query = sa.select(documents.c.kind, documents.c.name, documents.c.secrets)
    return sorted(
        f"{kind}/{name}.{field}"
        for kind, name, secrets in await store.connection.execute(query)
        for field, sealed in secrets.items()
        if keyring is None or keyring.open(sealed) is None
    )


async def finish_restore(
    store: Store, taken_at: datetime, *, revoke_tokens: bool
) -> Sequence[sa.Row[Any]]:
    """Ends every session. Returns the tokens that had not expired, revoked or not."""
    execute = store.connection.execute
    await execute(deletion_requests.delete())
    await execute(tokens.delete().where(IS_SESSION))
    is_valid = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > datetime.now(UTC))
    valid = (await execute(tokens.select().where(is_valid).order_by("user_name", "id"))).all()
    if revoke_tokens:
        await execute(tokens.delete())
    options = ["revoke-tokens"] if revoke_tokens else []
    await store.record(SYSTEM, "restore", "backups", f"{taken_at:%Y-%m-%dT%H:%M:%SZ}", options)
    return valid
