"""From a bearer token to who is calling."""

import time

from pydantic import TypeAdapter

from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Unauthenticated
from headrace_shared.core.identity import Caller

# How long a revoked token, or a group that was lost, may still work through another replica.
TRUSTED_SECONDS = 1.0

_CALLER = TypeAdapter(Caller)


class Authenticator:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self.forget()

    def forget(self) -> None:
        """After a change in the catalog, so that the next request acts on it."""
        self._callers: dict[str, Caller] = {}
        self._trusted_until = time.monotonic() + TRUSTED_SECONDS

    async def caller(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`.")
        if time.monotonic() > self._trusted_until:
            self.forget()
        callers = self._callers  # an answer that a change overtakes must not be remembered
        if token not in callers:
            body = {"token": token}
            reply = await self._peers.call("catalog", "POST", "/internal/authenticate", body=body)
            callers[token] = _CALLER.validate_json(reply.content)
        return callers[token]
