"""A session is a token that a person gets by single sign-on. It always expires."""

import secrets
from datetime import datetime, timedelta

import sqlalchemy as sa

from headrace_catalog.auth import identities
from headrace_catalog.auth.tokens import SESSION_PREFIX, hash_of
from headrace_catalog.store.documents import Store
from headrace_catalog.store.tables import IS_SESSION, tokens
from headrace_shared.core.identity import Caller
from headrace_shared.models.base import Model
from headrace_shared.models.internal.sign_ins import NewSession, SessionClient, SignIn


class Session(Model):
    id: str
    user: str
    client: SessionClient
    created_at: datetime
    expires_at: datetime


async def start(store: Store, sign_in: SignIn, now: datetime) -> NewSession:
    user = await identities.user_for(store, sign_in.person)
    await store.connection.execute(tokens.delete().where(IS_SESSION, tokens.c.expires_at <= now))
    id = secrets.token_hex(6)
    new = NewSession(
        token=SESSION_PREFIX + secrets.token_urlsafe(32),
        user=user,
        expires_at=now + timedelta(seconds=sign_in.lifetime_seconds),
    )
    await store.connection.execute(
        tokens.insert().values(
            id=id,
            user_name=user,
            sha256=hash_of(new.token),
            description="",
            created_at=now,
            expires_at=new.expires_at,
            session_client=sign_in.client,
        )
    )
    await store.record(Caller(user), "create", "sessions", f"{user}/{id}", [sign_in.client])
    return new


async def unexpired(
    store: Store, caller: Caller, user: str | None, after: str, limit: int, now: datetime
) -> list[Session]:
    query = sa.select(
        tokens.c.id,
        tokens.c.user_name.label("user"),
        tokens.c.session_client.label("client"),
        tokens.c.created_at,
        tokens.c.expires_at,
    ).where(_visible_to(caller), tokens.c.expires_at > now, tokens.c.id > after)
    if user:
        query = query.where(tokens.c.user_name == user)
    rows = await store.connection.execute(query.order_by(tokens.c.id).limit(limit))
    return [Session(**row) for row in rows.mappings()]


async def is_used_by(store: Store, caller: Caller) -> bool:
    query = sa.select(tokens.c.id).where(IS_SESSION, tokens.c.id == caller.token_id)
    return await store.connection.scalar(query) is not None


async def revoke(store: Store, caller: Caller, id: str | None) -> bool:
    """False if the caller can see no such session."""
    return await _revoke(store, caller, tokens.c.id == id)


async def revoke_all_of(store: Store, caller: Caller, user: str) -> None:
    await _revoke(store, caller, tokens.c.user_name == user)


async def _revoke(store: Store, caller: Caller, which: sa.ColumnElement[bool]) -> bool:
    delete = tokens.delete().where(_visible_to(caller), which)
    rows = (await store.connection.execute(delete.returning(tokens.c.user_name, tokens.c.id))).all()
    for user, id in rows:
        await store.record(caller, "delete", "sessions", f"{user}/{id}")
    return bool(rows)


def _visible_to(caller: Caller) -> sa.ColumnElement[bool]:
    return IS_SESSION if caller.admin else IS_SESSION & (tokens.c.user_name == caller.user)
