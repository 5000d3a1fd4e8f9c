"""The authorization code flow, from a client's first request to its session."""

import time
from urllib.parse import parse_qsl

import structlog

from headrace_gateway.auth.oidc.attempts import Attempt, Recipient
from headrace_gateway.auth.oidc.claims import person_of
from headrace_gateway.settings import GatewaySettings
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Problem
from headrace_shared.models.base import Model
from headrace_shared.models.internal.sign_ins import NewSession, SignIn

log = structlog.get_logger()


class Started(Model):
    url: str
    """The provider's page, for a browser."""
    attempt: str
    """A secret that the client keeps until it has the provider's response."""


class SignInFlow:
    """It calls the provider only when someone signs in, so nothing else depends on the provider."""

    def __init__(self, settings: GatewaySettings, peers: Peers) -> None:
        from headrace_gateway.auth.oidc.provider import Provider

        self._settings = settings
        self._peers = peers
        self._provider = Provider(settings)

    async def start(self, recipient: Recipient) -> Started:
        attempt = Attempt.begin(recipient, time.time())
        return Started(url=await self._provider.authorization_url(attempt), attempt=attempt.secret)

    async def finish(self, secret: str, response: str) -> NewSession:
        """`response` is the query string that the provider gave the browser."""
        try:
            return await self._finish(secret, dict(parse_qsl(response)))
        except Problem as problem:
            # Without the detail, in which a provider may quote the code.
            log.warning("sign_in_failed", cause=problem.code)
            raise

    async def _finish(self, secret: str, response: dict[str, str]) -> NewSession:
        settings, state = self._settings, response.get("state", "")
        attempt = Attempt.resume(secret, state, time.time())
        claims = await self._provider.claims(attempt, response)
        sign_in = SignIn(
            person=person_of(claims, settings.oidc_groups_claim, settings.oidc_admin_group),
            client=attempt.client,
            lifetime_seconds=settings.oidc_session_hours * 3600,
        )
        reply = await self._peers.call("catalog", "POST", "/internal/sessions", body=sign_in)
        return NewSession.model_validate_json(reply.content)
