"""All calls to the identity provider, through Authlib. Imported only when single sign-on is on.

Nothing is cached. Sign-ins are rare, and so a new key works at once and a withdrawn key never does.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import (
    InvalidIDTokenError,
    InvalidUserInfoError,
    MismatchingIssuerError,
)
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App

from headrace_gateway.auth.oidc.attempts import Attempt
from headrace_gateway.auth.oidc.claims import Claims, is_complete
from headrace_gateway.settings import GatewaySettings, is_protected
from headrace_shared.core.errors import Forbidden, Unavailable

TIMEOUT_SECONDS = 15
CLOCK_SKEW_SECONDS = 60
USUAL_SCOPES = ("profile", "email")
ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
# Only the provider can sign with these. `none` and the shared secrets of HS256 are left out.
ALGORITHMS = [
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]


class Provider:
    def __init__(self, settings: GatewaySettings) -> None:
        assert settings.oidc_issuer and settings.oidc_client_secret
        self._settings = settings
        self._issuer = settings.oidc_issuer.rstrip("/")
        self._secret = settings.oidc_client_secret
        self._redirect_uri = f"{settings.base_url()}/auth/callback"
        self._tls = ssl.create_default_context()

    async def authorization_url(self, attempt: Attempt) -> str:
        async with self._discovered() as app:
            request = await app.create_authorization_url(
                self._redirect_uri,
                scope=self._scope(app.server_metadata.get("scopes_supported") or USUAL_SCOPES),
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.code_verifier,
            )
        return str(request["url"])

    async def claims(self, attempt: Attempt, response: Mapping[str, str]) -> Claims:
        """Exchanges the response's code, and verifies what comes back."""
        if response.get("iss", self._issuer).rstrip("/") != self._issuer:
            raise Forbidden("The response is from another issuer.", code="wrong_issuer")
        if "error" in response or "code" not in response:
            raise _refused(response.get("error", "no code"), response.get("error_description"))
        async with self._discovered() as app:
            tokens = await app.fetch_access_token(
                self._redirect_uri, code=response["code"], code_verifier=attempt.code_verifier
            )
            if not isinstance(tokens.get("id_token"), str):
                raise InvalidIDTokenError(description="There is none")
            claims = await app.parse_id_token(tokens, attempt.nonce, leeway=CLOCK_SKEW_SECONDS)
            assert claims is not None
            has_userinfo = "userinfo_endpoint" in app.server_metadata
            if not has_userinfo or is_complete(claims, self._settings.oidc_groups_claim):
                return claims
            # Given the ID token's claims, Authlib checks that userinfo is about the same subject.
            return {**await app.userinfo(token={**tokens, "userinfo": claims}), **claims}

    def _scope(self, supported: list[str] | tuple[str, ...]) -> str:
        """Some providers need the scope `groups`, and others refuse it."""
        wanted = (*USUAL_SCOPES, self._settings.oidc_groups_claim)
        scopes = self._settings.oidc_scopes.split() or [s for s in wanted if s in supported]
        return " ".join(dict.fromkeys(["openid", *scopes]))

    @asynccontextmanager
    async def _discovered(self) -> AsyncIterator[StarletteOAuth2App]:
        app = StarletteOAuth2App(
            StarletteIntegration("provider"),
            client_id=self._settings.oidc_client_id,
            client_secret=self._secret.get_secret_value(),
            # Authlib refuses a document whose issuer, with or without a final slash, is not this.
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={
                "code_challenge_method": "S256",
                "verify": self._tls,
                "timeout": None,
                "trust_env": self._issuer.startswith("https:"),  # a proxy could read plain HTTP
            },
        )
        async with _translating_errors():
            await app.load_server_metadata()
            _configure(app)
            yield app


def _configure(app: StarletteOAuth2App) -> None:
    metadata = app.server_metadata
    for name in (*ENDPOINTS, *metadata.keys() & {"userinfo_endpoint"}):
        if not is_protected(str(metadata.get(name))):
            raise _misconfigured(f"The provider's `{name}` is missing, or is not an https URL.")
    metadata["id_token_signing_alg_values_supported"] = ALGORITHMS
    metadata["userinfo_signing_alg_values_supported"] = ALGORITHMS
    methods = metadata.get("token_endpoint_auth_methods_supported") or ()
    if "client_secret_post" in methods and "client_secret_basic" not in methods:
        app.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"


@asynccontextmanager
async def _translating_errors() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            yield
    except MismatchingIssuerError:
        raise _misconfigured(
            "HEADRACE_OIDC_ISSUER is not the `issuer` in the provider's "
            "/.well-known/openid-configuration. An admin can copy it from there."
        ) from None
    except (InvalidIDTokenError, InvalidUserInfoError) as error:
        what = "ID token" if isinstance(error, InvalidIDTokenError) else "userinfo"
        raise Forbidden(
            f"The provider's {what} is not valid ({_reason(error.error, error.description)}).",
            code="invalid_identity",
        ) from None
    except AuthlibBaseError as error:
        raise _refused(error.error, error.description) from None
    except httpx2.HTTPStatusError as error:
        status, path = error.response.status_code, error.request.url.path
        raise _unavailable(f"answered {status} at {path}") from None
    except (httpx2.HTTPError, TimeoutError) as error:
        raise _unavailable(f"cannot be reached ({str(error) or 'timed out'})") from None
    except (KeyError, TypeError, ValueError):
        raise _unavailable("sent a reply that is not what OpenID Connect describes") from None


def _reason(error: object, description: object) -> str:
    return ": ".join(str(part) for part in (error, description) if part)[:300].rstrip(".")


def _refused(error: object, description: object) -> Forbidden:
    return Forbidden(
        f"The identity provider refused the sign-in ({_reason(error, description)}).",
        code="provider_refused",
    )


def _misconfigured(detail: str) -> Unavailable:
    return Unavailable(detail, code="provider_misconfigured")


def _unavailable(what: str) -> Unavailable:
    return Unavailable(
        f"The identity provider {what}. Tokens and existing sessions still work.",
        code="provider_unavailable",
    )
