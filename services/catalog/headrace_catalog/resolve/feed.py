"""What has changed since a revision, for the services that follow streams, checks and pipelines."""

import hashlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from headrace_catalog.documents import deletion_requests
from headrace_catalog.resolve.definitions import Resolver
from headrace_catalog.store.documents import ANY_LOCATION, Store, StoredDocument
from headrace_catalog.store.kinds import (
    CHECKS,
    COLLECTIONS,
    CONNECTIONS,
    LOCATIONS,
    PIPELINES,
    SOURCES,
    Kind,
)
from headrace_catalog.store.tables import audit, deletions
from headrace_shared.models.internal.changes import Changes, Deletion

_ENTRIES = sa.select(audit.c.revision, audit.c.at)
_NEWEST_ENTRY = _ENTRIES.order_by(audit.c.revision.desc()).limit(1)


async def current_revision(store: Store, secret_keys: Sequence[str]) -> str:
    return await _revision_at(store, _NEWEST_ENTRY, secret_keys)


async def changes_since(
    store: Store, resolver: Resolver, kind: Kind, since: str | None, secret_keys: Sequence[str]
) -> Changes[Any]:
    """Returns everything if `since` is not a revision in this catalog's history."""
    revision = await current_revision(store, secret_keys)
    requests = await deletion_requests.unanswered(store) if kind is PIPELINES else []
    if since == revision:
        return Changes[Any](revision=revision, deletion_requests=requests)
    number = await _number_of(store, since, secret_keys) if since else None
    found = await (store.find(kind) if number is None else _changed_after(store, number, kind))
    keep_days = {}
    if kind is CHECKS:
        keep_days = {check.id: check.body.get("keep_differences_days") for check in found}
        found = [check for check in found if check.body["schedule"]]
    present = {stored.id for stored in found}  # a check can lose its schedule, and get another
    records = sa.select(deletions.c.document_id, deletions.c.forced).where(
        deletions.c.kind == kind.path, deletions.c.revision > (number or 0)
    )
    return Changes[Any](
        revision=revision,
        is_whole=number is None,
        changed=await resolver.definitions(kind, found),
        deleted=[
            Deletion(id=id, forced=forced)
            for id, forced in await store.connection.execute(records)
            if id not in present
        ],
        deletion_requests=requests,
        keep_differences_days=keep_days,
    )


async def _changed_after(store: Store, number: int, kind: Kind) -> list[StoredDocument]:
    """A definition holds its connections. Variables and hosts are looked up anew for each run."""
    edited = await store.edited_since(number)
    paths = {path for path, _ in edited}
    if "keys" in paths:  # a rotation can make secrets readable that were not
        return await store.find(kind)
    collections = [name for path, name in edited if path == COLLECTIONS.path]
    with_connections = await store.dependencies_of(COLLECTIONS, collections)
    causes = {key for key in edited if key[0] in (CONNECTIONS.path, SOURCES.path)}
    causes |= {(COLLECTIONS.path, name) for name in with_connections}
    if paths & {LOCATIONS.path, CONNECTIONS.path}:
        causes.add(ANY_LOCATION)
    changed = edited | (await store.all_dependents(causes)).keys()
    found = await store.named(kind, sorted(name for path, name in changed if path == kind.path))
    return list(found.values())


async def _number_of(store: Store, revision: str, secret_keys: Sequence[str]) -> int | None:
    number = int(revision.partition("-")[0])
    own = await _revision_at(store, _ENTRIES.where(audit.c.revision == number), secret_keys)
    return number if own == revision else None


async def _revision_at(store: Store, entry: sa.Executable, secret_keys: Sequence[str]) -> str:
    """An audit entry's number, and a digest that identifies this catalog's history.

    An emptied or restored catalog reuses numbers, but with other timestamps. The secret keys
    count too, since they decide which secrets can be read.
    """
    number, at = (await store.connection.execute(entry)).first() or (0, None)
    digest = hashlib.sha256(repr((str(at), sorted(secret_keys))).encode()).hexdigest()
    return f"{number}-{digest[:16]}"
