"""The gateway's settings."""

from pydantic import Field

from headrace_shared.core.settings import Settings


class GatewaySettings(Settings):
    cors_origins: str = Field(
        "", description="The origins whose web pages may call the API, separated by commas, or `*`."
    )
    requests_per_minute: int = Field(
        60_000,
        gt=0,
        description="How many requests one user may make in a minute. Further requests get a 429.",
    )

    def allowed_origins(self) -> list[str]:
        return [each.strip().rstrip("/") for each in self.cors_origins.split(",") if each.strip()]
