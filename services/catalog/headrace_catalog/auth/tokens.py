"""Bearer tokens. Only a hash is stored. Tokens are random, so a fast hash is enough."""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import sqlalchemy as sa
from pydantic import AwareDatetime, Field, SecretStr, field_validator, model_validator

from headrace_catalog.store.documents import Store, in_chunks
from headrace_catalog.store.kinds import USERS
from headrace_catalog.store.tables import IS_SESSION, tokens
from headrace_catalog.store.users import BUILT_IN_ADMIN
from headrace_shared.core.errors import Invalid, NotFound, Unauthenticated
from headrace_shared.core.identity import Caller
from headrace_shared.models.base import Model
from headrace_shared.models.scopes import Scope

MAX_LIFETIME = timedelta(days=36_500)
MAX_SCOPES = 100
SESSION_PREFIX = "hrs_"


class TokenRequest(Model):
    """Without an expiry, the token lasts until it is revoked."""

    description: str = Field("", max_length=1000, pattern=r"^[^\x00]*$")
    expires_at: AwareDatetime | None = None
    expires_in_seconds: int | None = Field(None, gt=0, le=MAX_LIFETIME.total_seconds())
    scopes: list[Scope] | None = Field(None, max_length=MAX_SCOPES)
    """Limits the token to the links to these sources' rows, as `library/NAME`, or to `metrics`."""

    @field_validator("scopes")
    @classmethod
    def _allows_something(cls, scopes: list[str] | None) -> list[str] | None:
        if scopes == []:
            raise ValueError("Give a scope, or leave `scopes` out for all of the user's rights")
        return scopes and sorted(set(scopes))

    @model_validator(mode="after")
    def _expires_once(self) -> Self:
        if self.expires_at and self.expires_in_seconds:
            raise ValueError("Give `expires_at` or `expires_in_seconds`, not both")
        return self


class Token(Model):
    id: str
    description: str
    created_at: datetime
    expires_at: datetime | None
    scopes: list[Scope] | None
    """Null for a token with all of its user's rights."""


class NewToken(Token):
    token: str
    """Shown only in this reply."""


async def issue(store: Store, user: str, request: TokenRequest, now: datetime) -> NewToken:
    life = request.expires_at - now if request.expires_at else None
    if life is not None and not timedelta(0) < life <= MAX_LIFETIME:
        raise Invalid.at("expires_at", "Give a time in the next hundred years.")
    if request.expires_in_seconds:
        life = timedelta(seconds=request.expires_in_seconds)
    new = NewToken(
        id=secrets.token_hex(6),
        token=f"hr_{secrets.token_urlsafe(32)}",
        description=request.description,
        created_at=now,
        expires_at=now + life if life else None,
        scopes=request.scopes,
    )
    row = new.model_dump(exclude={"token"}) | {"user_name": user, "sha256": hash_of(new.token)}
    await store.connection.execute(tokens.insert().values(row))
    return new


async def list_for_user(store: Store, user: str, after: str, limit: int) -> list[Token]:
    query = sa.select(*(tokens.c[field] for field in Token.model_fields))
    query = query.where(~IS_SESSION, tokens.c.user_name == user, tokens.c.id > after)
    rows = await store.connection.execute(query.order_by(tokens.c.id).limit(limit))
    return [Token(**row) for row in rows.mappings()]


async def revoke(store: Store, user: str, token_id: str) -> None:
    delete = tokens.delete().where(~IS_SESSION, tokens.c.user_name == user, tokens.c.id == token_id)
    if not (await store.connection.execute(delete)).rowcount:
        raise NotFound.named("token", token_id)


async def revoke_all(store: Store, users: Iterable[str]) -> None:
    """Their sessions too."""
    for chunk in in_chunks(users):
        await store.connection.execute(tokens.delete().where(tokens.c.user_name.in_(chunk)))


async def authenticate(store: Store, token: str, admin_token: SecretStr, revision: str) -> Caller:
    if hmac.compare_digest(hash_of(token), hash_of(admin_token.get_secret_value().strip())):
        return await _with_current_rights(store, Caller(BUILT_IN_ADMIN, revision=revision))
    row = await _valid(store, tokens.c.sha256 == hash_of(token), token.startswith(SESSION_PREFIX))
    scopes = None if row.scopes is None else tuple(row.scopes)
    caller = Caller(row.user_name, revision=revision, token_id=row.id, scopes=scopes)
    return await _with_current_rights(store, caller)


async def authenticate_again(store: Store, caller: Caller) -> Caller:
    """The caller as of this transaction, which may come long after authentication."""
    if caller.token_id:
        await _valid(store, tokens.c.id == caller.token_id)
    return await _with_current_rights(store, caller)


async def _with_current_rights(store: Store, caller: Caller) -> Caller:
    user = await store.get(USERS, caller.user)
    assert user, "tokens are deleted with their user"
    if user.body.get("disabled"):
        raise Unauthenticated(f"The user '{user.name}' is disabled. Ask an admin.")
    return replace(caller, admin=user.body["admin"], groups=tuple(user.body["groups"]))


async def _valid(
    store: Store, which: sa.ColumnElement[bool], is_session: bool = False
) -> sa.Row[Any]:
    row = (await store.connection.execute(tokens.select().where(which))).first()
    noun, remedy = (
        ("session", "Sign in again, with `headrace login` in a terminal.")
        if is_session
        else ("token", "Ask an admin for a new one.")
    )
    if row is None:
        raise Unauthenticated(f"This {noun} is unknown or revoked. {remedy}")
    if row.expires_at and row.expires_at <= datetime.now(UTC):
        raise Unauthenticated(f"This {noun} has expired. {remedy}", code="token_expired")
    return row


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
