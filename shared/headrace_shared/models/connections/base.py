"""What all connections have."""

from typing import Annotated, Any, get_args

from cryptography import x509
from pydantic import AfterValidator, Field, SecretStr

from headrace_shared.models.base import (
    Access,
    Document,
    Name,
    SecretsSet,
    ShortText,
    TimeZoneOrLocal,
)


def _certificates(text: str) -> str:
    try:
        x509.load_pem_x509_certificates(text.encode())
    except (ValueError, x509.InvalidVersion):
        raise ValueError("Give the PEM text itself, from -----BEGIN CERTIFICATE----- on") from None
    return text


Certificates = Annotated[
    str,
    Field(max_length=1_000_000, json_schema_extra={"contentMediaType": "application/x-pem-file"}),
    AfterValidator(_certificates),
]


class BaseConnection(Document):
    """A field typed `SecretStr | None` is a secret: encrypted in storage, and never returned."""

    type: str
    groups: dict[Name, Access] = {}
    """Who may use it. Admins always may."""
    time_zone: TimeZoneOrLocal | None = None
    """Governs a run that names none: an IANA name, or `local` for each database host's own."""
    secrets_set: SecretsSet = []
    """The secret fields that have a value. A `PUT` keeps one that it leaves out; null clears it."""

    @property
    def named_time_zone(self) -> str | None:
        """None where each host keeps its own."""
        return None if self.time_zone == "local" else self.time_zone

    @classmethod
    def secret_fields(cls) -> set[str]:
        fields = cls.model_fields.items()
        return {name for name, field in fields if SecretStr in get_args(field.annotation)}

    def secrets(self) -> dict[str, str]:
        """Those that have a value, named as in `secrets_set`."""
        held = ((name, value) for name, value in self if isinstance(value, SecretStr) and value)
        return {name: secret.get_secret_value() for name, secret in sorted(held)}

    def without_secrets(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=self.secret_fields())

    def with_secrets(self) -> dict[str, Any]:
        """With the secrets in clear, for a call between services."""
        secrets, given = self.secrets(), self.secret_fields() & self.model_fields_set
        return self.without_secrets() | {name: secrets.get(name) for name in given}

    def redact(self, text: str) -> str:
        """Pass a library's or a server's message through this before anyone sees it."""
        for secret in self.sensitive_texts():
            text = text.replace(secret, "***")
        return text

    def sensitive_texts(self) -> list[str]:
        """What must not show where a server repeats it."""
        return list(self.secrets().values())


class RemoteConnection(BaseConnection):
    """One to a server that the query runner dials."""

    connect_timeout_seconds: float = Field(10, gt=0, le=600)
    """How long a host may take to accept a connection and the login."""


class FleetConnection(BaseConnection):
    """One that a collection can point at other hosts."""

    allowed_hosts: list[ShortText] = Field([], max_length=10_000)
    """Globs or CIDR ranges, with a port where it is not the connection's. No other is dialled."""
