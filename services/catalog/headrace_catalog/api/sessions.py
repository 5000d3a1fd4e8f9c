"""The sessions of single sign-on: starting, listing and revoking them."""

from datetime import UTC, datetime

from headrace_catalog.api.dependencies import (
    DEFAULT_PAGE_SIZE,
    NameCursor,
    PageSize,
    PathName,
    TheDatabase,
    TheEditor,
)
from headrace_catalog.auth import sessions
from headrace_catalog.auth.sessions import Session
from headrace_catalog.store.documents import changing, reading
from headrace_catalog.store.kinds import USERS
from headrace_shared.core.errors import NotFound
from headrace_shared.http.routing import Admin, AnyCaller, internal_router, public_router
from headrace_shared.models.base import Name, Page
from headrace_shared.models.internal.sign_ins import NewSession, SignIn

router = public_router("users")
internal = internal_router()


@internal.post("/sessions")
async def start_session(sign_in: SignIn, _system: Admin, database: TheDatabase) -> NewSession:
    """The gateway has verified the person with the provider."""
    async with changing(database) as store:
        return await sessions.start(store, sign_in, datetime.now(UTC))


@router.get("/sessions")
async def list_sessions(
    caller: AnyCaller,
    database: TheDatabase,
    user: Name | None = None,
    cursor: NameCursor = None,
    limit: PageSize = DEFAULT_PAGE_SIZE,
) -> Page[Session]:
    """Those that have not expired: your own, or everyone's for an admin."""
    async with reading(database) as store:
        now = datetime.now(UTC)
        found = await sessions.unexpired(store, caller, user, cursor or "", limit + 1, now)
    return Page(items=found[:limit], next=found[limit - 1].id if found[limit:] else None)


@router.delete("/sessions/{id}", status_code=204)
async def revoke_session(id: PathName, caller: AnyCaller, editor: TheEditor) -> None:
    """Your own, or anyone's for an admin."""
    async with editor.changing_tokens(caller) as permissions:
        if not await sessions.revoke(permissions.store, permissions.caller, id):
            raise NotFound.named("session", id)


@router.delete("/users/{name}/sessions", status_code=204)
async def revoke_sessions(name: PathName, caller: AnyCaller, editor: TheEditor) -> None:
    """All of your own, or all of any user's for an admin."""
    async with editor.changing_tokens(caller) as permissions:
        await permissions.get(USERS, name)
        await sessions.revoke_all_of(permissions.store, permissions.caller, name)


@router.delete("/me/session", status_code=204)
async def sign_out(caller: AnyCaller, editor: TheEditor) -> None:
    """Revokes the session that makes this request."""
    async with editor.changing_tokens(caller) as permissions:
        if not await sessions.revoke(permissions.store, permissions.caller, caller.token_id):
            raise NotFound("This request was made with a token, so there is no session to end.")
