"""The gateway's settings."""

import httpx
from pydantic import Field, HttpUrl, SecretStr, ValidationInfo, field_validator

from headrace_shared.core.services import DEFAULT_PORTS
from headrace_shared.core.settings import Settings


def is_protected(url: str) -> bool:
    """Whether a secret may be sent there."""
    from headrace_shared.models.connections.hosts import is_loopback  # loads every connection model

    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    is_local = parts.scheme == "http" and is_loopback(parts.host)
    return is_local or (parts.scheme == "https" and bool(parts.host))


class GatewaySettings(Settings):
    cors_origins: str = Field(
        "", description="The origins whose web pages may call the API, separated by commas, or `*`."
    )
    requests_per_minute: int = Field(
        60_000,
        gt=0,
        description="How many requests one user may make in a minute. Further requests get a 429.",
    )
    sign_ins_per_minute: int = Field(
        1200,
        gt=0,
        description="How many sign-in requests one address may make to one replica in a minute. "
        "A sign-in takes three. Further requests get a 429.",
    )
    public_url: HttpUrl = Field(
        HttpUrl(f"http://127.0.0.1:{DEFAULT_PORTS['gateway']}"),
        description="The address at which people open Headrace. Single sign-on returns to its "
        "`/auth/callback`. `headrace serve` defaults it to the address that it prints.",
    )
    oidc_issuer: str | None = Field(
        None, description="The OpenID Connect provider's issuer URL. It turns on single sign-on."
    )
    oidc_client_id: str | None = Field(None, description="Headrace's client id at the provider.")
    oidc_client_secret: SecretStr | None = Field(None, description="That client's secret.")
    oidc_groups_claim: str = Field(
        "groups",
        description="The claim that lists a person's groups. It may be a path, such as "
        "`realm_access.roles`.",
    )
    oidc_admin_group: str | None = Field(
        None, description="The provider's group whose members are admins. By default, none are."
    )
    oidc_scopes: str = Field(
        "",
        description="The scopes to ask for besides `openid`, separated by spaces. By default, "
        "`profile`, `email` and the groups claim's name, if the provider lists them.",
    )
    oidc_session_hours: float = Field(
        12,
        gt=0,
        le=720,
        description="How long a session lasts, and so how long someone who is removed from the "
        "provider can keep access.",
    )

    @field_validator("oidc_issuer")
    @classmethod
    def _is_protected(cls, issuer: str | None) -> str | None:
        if issuer and not is_protected(issuer):
            raise ValueError("Give an https:// URL. Only loopback may use http://")
        return issuer

    @field_validator("oidc_client_id", "oidc_client_secret")
    @classmethod
    def _goes_with_the_issuer(cls, value: object, info: ValidationInfo) -> object:
        if "oidc_issuer" in info.data and bool(value) != bool(info.data["oidc_issuer"]):
            raise ValueError("Single sign-on needs both this and HEADRACE_OIDC_ISSUER")
        return value

    def base_url(self) -> str:
        return str(self.public_url).rstrip("/")

    def allowed_origins(self) -> list[str]:
        return [each.strip().rstrip("/") for each in self.cors_origins.split(",") if each.strip()]
