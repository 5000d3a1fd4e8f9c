"""Who is calling, and each user's tokens."""

from datetime import UTC, datetime

from headrace_catalog.api.dependencies import (
    DEFAULT_PAGE_SIZE,
    NameCursor,
    PageSize,
    PathName,
    TheDatabase,
    TheEditor,
    TheSettings,
)
from headrace_catalog.auth import sessions, tokens
from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.auth.tokens import NewToken, Token, TokenRequest
from headrace_catalog.store.documents import reading
from headrace_catalog.store.kinds import USERS
from headrace_shared.core.errors import Conflict, Forbidden
from headrace_shared.http.routing import Admin, AnyCaller, public_router, refusals, require_admin
from headrace_shared.models.base import Access, Model, Page

router = public_router("users")


class Me(Model):
    name: str
    admin: bool
    groups: list[str]
    connections: dict[str, Access]
    """Your highest grant on each connection that you can see."""


@router.get("/me")
async def get_me(caller: AnyCaller, database: TheDatabase) -> Me:
    async with reading(database) as store:
        grants = await Permissions(store, caller).grants()
    connections = {name: grant.access for name, grant in grants.items()}
    return Me(
        name=caller.user, admin=caller.admin, groups=list(caller.groups), connections=connections
    )


@router.post("/users/{name}/tokens", status_code=201, responses=refusals(Conflict))
async def create_token(
    name: PathName,
    admin: Admin,
    editor: TheEditor,
    settings: TheSettings,
    request: TokenRequest | None = None,
) -> NewToken:
    """Only admins create tokens, so that an expiring token cannot create its own replacement."""
    async with editor.changing_tokens(admin) as permissions:
        require_admin(permissions.caller)
        store = permissions.store
        if not settings.sessions_create_tokens and await sessions.is_used_by(store, admin):
            raise Forbidden(
                "A session cannot create a token, which would outlast your access at the provider. "
                "Use an admin's token, or set HEADRACE_SESSIONS_CREATE_TOKENS=true on the catalog.",
                code="token_required",
            )
        if (await permissions.get(USERS, name)).is_from_sign_on:
            raise Conflict(
                f"'{name}' uses single sign-on, and a token would outlast their access at the "
                "provider. They can run `headrace login`. For a program, create another user.",
                code="uses_single_sign_on",
            )
        token = await tokens.issue(store, name, request or TokenRequest(), datetime.now(UTC))
        await store.record(admin, "create", "tokens", f"{name}/{token.id}", token.scopes or ())
    return token


@router.get("/users/{name}/tokens")
async def list_tokens(
    name: PathName,
    caller: AnyCaller,
    database: TheDatabase,
    cursor: NameCursor = None,
    limit: PageSize = DEFAULT_PAGE_SIZE,
) -> Page[Token]:
    """Your own, or anyone's for an admin."""
    async with reading(database) as store:
        await Permissions(store, caller).get(USERS, name)
        found = await tokens.list_for_user(store, name, cursor or "", limit + 1)
    return Page(items=found[:limit], next=found[limit - 1].id if found[limit:] else None)


@router.delete("/users/{name}/tokens/{id}", status_code=204)
async def revoke_token(name: PathName, id: PathName, caller: AnyCaller, editor: TheEditor) -> None:
    """Your own, or anyone's for an admin."""
    async with editor.changing_tokens(caller) as permissions:
        await permissions.get(USERS, name)
        await tokens.revoke(permissions.store, name, id)
        await permissions.store.record(caller, "delete", "tokens", f"{name}/{id}")
