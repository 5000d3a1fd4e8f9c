"""Tokens for OAUTHBEARER: when they are renewed, and what a mock endpoint's failures become."""

import asyncio

import pytest
from aiokafka.errors import KafkaError

from headrace_shared.kafka import oauth
from headrace_shared.kafka.brokers import consumer_options
from headrace_shared.kafka.oauth import Token, TokenCache, TokenError, tokens_for
from headrace_shared.models.connections.kafka import KafkaConnection
from tests.query_runner.drivers.local_api import NEVER, Answer, redirect
from tests.support.certificates import CertificateAuthority
from tests.support.servers.mock_token_endpoint import MockTokenEndpoint


class MockIssuer:
    def __init__(self):
        self.now, self.requests, self.is_down = 0, 0, False
        self.cache = TokenCache(self._request, lambda: self.now)

    async def token_at(self, seconds):
        self.now = seconds
        return await self.cache.token()

    async def _request(self):
        self.requests += 1
        await asyncio.sleep(0)
        if self.is_down:
            raise TokenError("token_unreachable", "It is down.")
        return Token(f"from {self.now}", 100)


def connection_to(endpoint, **changes):
    return KafkaConnection(type="kafka", bootstrap_servers="127.0.0.1", **endpoint.login(**changes))


async def test_a_token_is_shared_and_is_renewed_before_it_expires():
    issuer = MockIssuer()
    assert await asyncio.gather(issuer.token_at(0), issuer.token_at(0)) == ["from 0"] * 2
    assert [await issuer.token_at(79), await issuer.token_at(81)] == ["from 0", "from 81"]
    assert issuer.requests == 2


async def test_a_token_outlasts_an_outage_until_it_expires():
    issuer = MockIssuer()
    await issuer.token_at(0)
    issuer.is_down = True
    assert [await issuer.token_at(seconds) for seconds in (90, 90.5, 91)] == ["from 0"] * 3
    assert issuer.requests == 2
    with pytest.raises(TokenError, match="It is down"):
        await issuer.token_at(100)
    issuer.is_down = False
    assert await issuer.token_at(103) == "from 103"


async def test_a_token_that_a_broker_refuses_is_replaced_but_not_in_a_tight_loop():
    issuer = MockIssuer()
    await issuer.token_at(0)
    issuer.cache.note_refused()
    assert [await issuer.token_at(1), await issuer.token_at(3)] == ["from 0", "from 3"]


@pytest.mark.parametrize(
    ("answer", "code", "cause"),
    [
        (Answer({"error": "invalid_scope"}, 400), "token_refused", "status 400, invalid_scope"),
        (Answer({"error": "marker"}, 403), "token_refused", "(status 403)"),
        (redirect("/elsewhere", 307), "token_refused", "(status 307)"),
        (Answer(b"<html>"), "token_refused", "no usable `access_token`"),
        (Answer({"access_token": "marker\x01a=b"}), "token_refused", "no usable"),
        (Answer({"access_token": "a" * oauth.MAX_REPLY_BYTES}), "token_refused", "no usable"),
        (Answer(status=503), "token_unreachable", "status 503"),
        (NEVER, "token_unreachable", "did not answer"),
    ],
)
async def test_a_failure_of_the_endpoint_is_explained_without_its_text(answer, code, cause):
    with MockTokenEndpoint() as endpoint:
        endpoint.answer = answer
        connection = connection_to(endpoint, connect_timeout_seconds=0.2 if answer is NEVER else 60)
        with pytest.raises(TokenError) as raised:
            await tokens_for(connection).token()
    assert (raised.value.code, cause in raised.value.detail) == (code, True)
    assert "marker" not in str(raised.value)
    assert {each.path for each in endpoint.asked} <= {"/token"}


async def test_the_endpoint_gets_no_secret_unless_its_certificate_is_trusted(tmp_path):
    authority = CertificateAuthority(tmp_path)
    with MockTokenEndpoint(authority.server("127.0.0.1")) as endpoint:
        with pytest.raises(TokenError, match="Check `token_ca_certificate`"):
            await tokens_for(connection_to(endpoint)).token()
        assert endpoint.asked == []
        endpoint.expires_in = "3599"
        trusting = connection_to(endpoint, token_ca_certificate=authority.certificate.read_text())
        assert [await tokens_for(trusting).token()] == endpoint.issued


def test_a_broker_on_another_host_gets_no_token_without_tls():
    with MockTokenEndpoint() as endpoint:
        provider_for = consumer_options(connection_to(endpoint))["sasl_oauth_token_provider"]
    assert provider_for("127.0.0.1").extensions() == {}
    with pytest.raises(KafkaError, match="Set `tls` to true, or set `allow_plaintext`"):
        provider_for("broker.example")
