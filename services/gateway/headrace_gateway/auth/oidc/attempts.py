"""One attempt to sign in. Only its client stores it, so any replica can finish it.

The state, the nonce and the PKCE verifier are all hashes of the attempt's random secret.
The provider's response is therefore useless to anyone but the client that began.
"""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Self

from headrace_shared.core.errors import Forbidden
from headrace_shared.models.internal.sign_ins import SessionClient

LIFETIME_SECONDS = 600

_ROUTE = r"console|terminal|terminal-(?P<port>[1-9][0-9]{0,4})"
_ATTEMPT = re.compile(rf"(?P<route>{_ROUTE})\.(?P<expires_at>[0-9]{{1,12}})\.[\w-]{{43}}", re.ASCII)
_STATE = re.compile(rf"(?P<route>{_ROUTE})\.[0-9a-f]{{64}}")


@dataclass(frozen=True)
class Recipient:
    """Who waits for the provider's response. A state says so, and can name no other address."""

    client: SessionClient
    port: int | None = None
    """Where a terminal listens on loopback, if it is on the browser's machine."""

    @classmethod
    def of_state(cls, state: str) -> Self:
        if not (match := _STATE.fullmatch(state)):
            raise _not_begun_here()
        return cls(_client_of(match["route"]), int(match["port"]) if match["port"] else None)

    @property
    def route(self) -> str:
        return f"terminal-{self.port}" if self.client == "terminal" and self.port else self.client


@dataclass(frozen=True, repr=False)
class Attempt:
    secret: str

    @classmethod
    def begin(cls, recipient: Recipient, now: float) -> Self:
        expires_at = int(now) + LIFETIME_SECONDS
        return cls(f"{recipient.route}.{expires_at}.{secrets.token_urlsafe(32)}")

    @classmethod
    def resume(cls, secret: str, state: str, now: float) -> Self:
        """Refuses unless the response's `state` is this attempt's."""
        attempt, match = cls(secret), _ATTEMPT.fullmatch(secret)
        if not (match and state == attempt.state):
            raise _not_begun_here()
        if int(match["expires_at"]) <= now:
            raise Forbidden(
                f"The sign-in took more than {LIFETIME_SECONDS // 60} minutes. Sign in again.",
                code="sign_in_expired",
            )
        return attempt

    @property
    def client(self) -> SessionClient:
        return _client_of(self._route)

    @property
    def state(self) -> str:
        return f"{self._route}.{self._derived('state')}"

    @property
    def nonce(self) -> str:
        return self._derived("nonce")

    @property
    def code_verifier(self) -> str:
        return self._derived("verifier")

    @property
    def _route(self) -> str:
        return self.secret.partition(".")[0]

    def _derived(self, purpose: str) -> str:
        return hashlib.sha256(f"{purpose} {self.secret}".encode()).hexdigest()


def _client_of(route: str) -> SessionClient:
    return "console" if route == "console" else "terminal"


def _not_begun_here() -> Forbidden:
    return Forbidden(
        "This response is not for the sign-in that began here. Sign in again.", code="wrong_state"
    )
