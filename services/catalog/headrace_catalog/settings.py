"""The catalog's settings. No other service is given its keys."""

from pydantic import Field, SecretStr

from headrace_shared.core.settings import SHORTEST_KEY, Settings

UNUSED_KEY = "nothing is served, so this key is not used"
"""For a command that opens the storage itself."""


class CatalogSettings(Settings):
    admin_token: SecretStr = Field(
        description="The bearer token of the built-in user `admin`.",
    )
    secret_key: SecretStr = Field(
        min_length=SHORTEST_KEY,
        description="Encrypts stored passwords and tokens. Any long random text.",
    )
    old_secret_keys: SecretStr = Field(
        SecretStr(""),
        description="Earlier secret keys, comma-separated. Keep until `headrace keys rotate` ends.",
    )
    max_hosts: int = Field(
        10_000, gt=0, description="The most hosts that one run or probe may query. More gets a 422."
    )
    sessions_create_tokens: bool = Field(
        False,
        description="Lets admins create tokens from a session of single sign-on. Such a token "
        "keeps working after its creator is removed from the provider.",
    )

    def secret_keys(self) -> list[str]:
        """The current key, then the old ones."""
        old = self.old_secret_keys.get_secret_value().split(",")
        return [key.strip() for key in (self.secret_key.get_secret_value(), *old) if key.strip()]
