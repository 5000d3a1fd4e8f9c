"""Who is calling: a short-lived signed statement that every call between services carries."""

import functools
import hashlib
import time
from dataclasses import dataclass

import jwt
from pydantic import SecretStr

from headrace_shared.core.errors import Unauthenticated
from headrace_shared.core.services import Service

CALLER_HEADER = "headrace-caller"
LIFETIME_SECONDS = 60
STATEMENTS_REMEMBERED = 1024


@dataclass(frozen=True)
class Caller:
    user: str
    admin: bool = False
    groups: tuple[str, ...] = ()
    revision: str | None = None
    """The catalog's revision when the token was checked. No answer may rest on an older one.

    Two catalogs, or two histories of one, never share a revision. Compare it only for equality.
    """
    token_id: str | None = None
    """None for the built-in admin's token, which cannot be revoked."""


# Headrace acting for itself, as a schedule or a pipeline does. No user can have this name.
SYSTEM = Caller("(headrace)", admin=True)


class Signer:
    """Makes and checks statements for one service.

    A statement names the one service that may take it. Only an `internal` one opens routes under
    `/internal`, and the gateway never puts one on a request that it forwards.
    """

    def __init__(self, service: Service, service_key: SecretStr) -> None:
        self._service = service
        self._key = hashlib.sha256(service_key.get_secret_value().encode()).digest()
        self._encode = functools.lru_cache(STATEMENTS_REMEMBERED)(self._encode_anew)
        self._decode = functools.lru_cache(STATEMENTS_REMEMBERED)(self._decode_anew)

    def sign(self, caller: Caller, audience: Service, *, internal: bool) -> str:
        return self._encode(caller, audience, internal, int(time.time()) + LIFETIME_SECONDS)

    def verify(self, statement: str, *, internal: bool) -> Caller:
        try:
            caller, is_internal, expires_at = self._decode(statement)
        except jwt.InvalidTokenError:
            raise _unsigned() from None
        if expires_at < time.time() or (internal and not is_internal):
            raise _unsigned()
        return caller

    def _encode_anew(
        self, caller: Caller, audience: Service, internal: bool, expires_at: int
    ) -> str:
        claims = {
            "sub": caller.user,
            "aud": audience,
            "exp": expires_at,
            "admin": caller.admin,
            "groups": caller.groups,
            "revision": caller.revision,
            "token_id": caller.token_id,
            "internal": internal,
        }
        return jwt.encode(claims, self._key, "HS256")

    def _decode_anew(self, statement: str) -> tuple[Caller, bool, int]:
        claims = jwt.decode(
            statement, self._key, ["HS256"], {"require": ["exp", "sub"]}, audience=self._service
        )
        groups, token_id = tuple(claims["groups"]), claims.get("token_id")
        caller = Caller(claims["sub"], claims["admin"], groups, claims["revision"], token_id)
        return caller, claims["internal"], claims["exp"]


def _unsigned() -> Unauthenticated:
    return Unauthenticated(
        "This service takes only calls that the gateway has signed. If this one came through the "
        "gateway, give all services the same HEADRACE_SERVICE_KEY and the same time of day.",
        code="unsigned_call",
    )
