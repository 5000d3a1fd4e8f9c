"""Admin routes: the audit log, the files in use, and rotating the secret key."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from headrace_catalog.api.dependencies import DEFAULT_PAGE_SIZE, PageSize, TheDatabase, TheKeyring
from headrace_catalog.resolve.named_files import named_files
from headrace_catalog.store.documents import changing, reading
from headrace_catalog.store.rotation import Rotation, rotate
from headrace_catalog.store.tables import audit
from headrace_shared.http.audit import AuditedAction
from headrace_shared.http.routing import Admin, AnyCaller, internal_router, public_router
from headrace_shared.models.base import Page, ShortText
from headrace_shared.models.internal.resolved import NamedFiles

router = public_router("administration")
internal = internal_router()


class AuditEntry(AuditedAction):
    revision: int
    at: datetime
    user: str
    request_id: str | None


@router.get("/audit")
async def list_audit_entries(
    _admin: Admin,
    database: TheDatabase,
    user: ShortText | None = None,
    kind: ShortText | None = None,
    name: ShortText | None = None,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$")] = None,
    limit: PageSize = DEFAULT_PAGE_SIZE,
) -> Page[AuditEntry]:
    """Who changed what, newest first."""
    query = audit.select().order_by(audit.c.revision.desc()).limit(limit + 1)
    for column, wanted in ((audit.c.user_name, user), (audit.c.kind, kind), (audit.c.name, name)):
        if wanted:
            query = query.where(column == wanted)
    if cursor:
        query = query.where(audit.c.revision < int(cursor))
    async with database.read() as connection:
        rows = [dict(row) for row in (await connection.execute(query)).mappings()]
    entries = [AuditEntry(user=row.pop("user_name"), **row) for row in rows[:limit]]
    return Page(items=entries, next=str(entries[-1].revision) if rows[limit:] else None)


@internal.post("/audit", status_code=204)
async def add_audit_entry(done: AuditedAction, caller: AnyCaller, database: TheDatabase) -> None:
    """The service that calls has checked the caller's right to the action."""
    async with changing(database) as store:
        await store.record(caller, done.action, done.kind, done.name, done.fields)


@internal.get("/named-files")
async def list_named_files(_admin: Admin, database: TheDatabase) -> list[NamedFiles]:
    async with reading(database) as store:
        return await named_files(store)


@router.post("/keys/rotate")
async def rotate_keys(admin: Admin, database: TheDatabase, keyring: TheKeyring) -> Rotation:
    """Encrypts every stored secret again with `HEADRACE_SECRET_KEY`."""
    async with changing(database) as store:
        return await rotate(store, keyring, admin)
