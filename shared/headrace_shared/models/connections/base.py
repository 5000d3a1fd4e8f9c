"""The fields and methods that all connections share."""

from typing import Annotated, Any, Self, get_args

from cryptography import x509
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from headrace_shared.models.base import (
    Access,
    Document,
    Name,
    Port,
    SecretsSet,
    ShortText,
    TimeZoneOrLocal,
    is_none,
)
from headrace_shared.models.connections.allow_list import AllowList, validated_as
from headrace_shared.models.connections.ssh import SshTunnel
from headrace_shared.models.results import Failure

_Patterns = Annotated[list[ShortText], Field(max_length=10_000)]


def _certificates(text: str) -> str:
    try:
        x509.load_pem_x509_certificates(text.encode())
    except (ValueError, x509.InvalidVersion):
        raise ValueError("Give the PEM text itself, from -----BEGIN CERTIFICATE----- on") from None
    return text


def _pause_reason(given: object) -> object:
    """A pipeline's `paused` is true or false, so expect those here too, even as YAML's words."""
    word = str(given).strip().lower()
    if word in ("true", "yes", "on", ""):
        raise ValueError("Give the reason as text, such as 'Upgrading until 14:00', or null")
    return None if word in ("false", "no", "off") else given


Certificates = Annotated[
    str,
    Field(max_length=1_000_000, json_schema_extra={"contentMediaType": "application/x-pem-file"}),
    AfterValidator(_certificates),
]
CaCertificate = Annotated[
    Certificates | None,
    Field(description="The server's CA certificate, as PEM. By default, the system's CAs."),
]
TcpPort = Annotated[Port, Field(description="The TCP port.")]
User = Annotated[ShortText, Field(description="The user to log in as. Prefer a read-only one.")]
DefaultSchema = Annotated[ShortText | None, Field(description="The schema for unqualified tables.")]


class BaseConnection(Document):
    """A field typed `SecretStr | None` is a secret: encrypted in storage, and never returned."""

    type: str
    groups: dict[Name, Access] = {}
    """The access that each group has to the connection. Admins always have full access."""
    time_zone: TimeZoneOrLocal | None = None
    """The default time zone of runs: an IANA name, or `local` for each database host's own."""
    paused: Annotated[ShortText | None, BeforeValidator(_pause_reason)] = Field(
        None, exclude_if=is_none
    )
    """A reason to pause the connection. While it has one, nothing connects, and runs give it."""
    secrets_set: SecretsSet = []
    """The secrets that have a value. A `PUT` keeps a secret that it omits, and null clears one."""

    @property
    def named_time_zone(self) -> str | None:
        """None if each host uses its own time zone."""
        return None if self.time_zone == "local" else self.time_zone

    @property
    def pause(self) -> Failure | None:
        """What to report in place of connecting, if it is paused."""
        if self.paused is None:
            return None
        named = f"The connection '{self.name}'" if self.name else "The connection"
        return Failure(code="connection_paused", detail=f"{named} is paused: {self.paused.strip()}")

    @property
    def tunnel(self) -> SshTunnel | None:
        """The bastion that every connection to its hosts must go through."""
        return None

    @property
    def bastion_address(self) -> tuple[str, int] | None:
        """Part of a host's address: behind two bastions, `localhost` is two machines."""
        return (self.tunnel.host.removesuffix("."), self.tunnel.port) if self.tunnel else None

    @model_validator(mode="before")
    @classmethod
    def _has_no_unusable_tunnel(cls, given: Any) -> Any:
        if isinstance(given, dict) and "ssh" in given and not issubclass(cls, TunnelledConnection):
            raise ValueError(
                f"A connection of the type {given.get('type')} cannot use `ssh`, because Headrace "
                "cannot send its client's traffic through a tunnel. Remove `ssh`, and give the "
                "Headrace server its own route to the data"
            )
        return given

    @classmethod
    def secret_fields(cls) -> set[str]:
        fields = cls.model_fields.items()
        return {name for name, field in fields if SecretStr in get_args(field.annotation)}

    def secrets(self) -> dict[str, str]:
        """The secrets that have a value, named as in `secrets_set`."""
        held = ((name, value) for name, value in self if isinstance(value, SecretStr) and value)
        return {name: secret.get_secret_value() for name, secret in sorted(held)}

    def without_secrets(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=self.secret_fields())

    def with_secrets(self) -> dict[str, Any]:
        """With the secrets in clear, for a call between services."""
        secrets, given = self.secrets(), self.secret_fields() & self.model_fields_set
        return self.without_secrets() | {name: secrets.get(name) for name in given}

    def with_login_of(self, label: str) -> Self:
        """The connection as one member logs in to it. It holds no other member's login."""
        return self

    def redact(self, text: str) -> str:
        """Pass a library's or a server's message through this before anyone sees it."""
        for secret in sorted(self.sensitive_texts(), key=len, reverse=True):  # one may hold another
            text = text.replace(secret, "***")
        return text

    def sensitive_texts(self) -> list[str]:
        """The strings to redact from a server's messages."""
        return list(self.secrets().values())


class RemoteConnection(BaseConnection):
    """A connection to a server that the query runner queries."""

    connect_timeout_seconds: float = Field(10, gt=0, le=600)
    """How long a host may take to accept a connection and the login."""

    @property
    def dial_seconds(self) -> float:
        """A tunnel has its own timeout, so that its errors can say which side was silent."""
        return self.connect_timeout_seconds * (2 if self.tunnel else 1)


class TunnelledConnection(BaseConnection):
    """A connection whose driver can go through a bastion. Make it a type's first base."""

    ssh: SshTunnel | None = Field(None, exclude_if=is_none)
    """An SSH bastion to connect through. Hosts are then named as the bastion sees them."""

    @property
    def tunnel(self) -> SshTunnel | None:
        return self.ssh

    def secrets(self) -> dict[str, str]:
        return super().secrets() | (self.ssh.secrets() if self.ssh else {})

    def without_secrets(self) -> dict[str, Any]:
        body = super().without_secrets()
        body.get("ssh", {}).pop("private_key", None)
        return body

    def with_secrets(self) -> dict[str, Any]:
        return super().with_secrets() | ({"ssh": self.ssh.with_secrets()} if self.ssh else {})


class FleetConnection(BaseConnection):
    """A connection that a collection can point at other hosts."""

    allowed_hosts: Annotated[AllowList, validated_as(_Patterns)] = Field([], validate_default=True)
    """The other hosts that a collection may name, as globs or CIDR ranges, with optional ports."""

    _member_schema: str | None = None

    @property
    def member_schema(self) -> str | None:
        """The `schema` of the member that this copy points at. It is never stored or sent."""
        return self._member_schema

    def in_schema(self, name: str | None) -> Self:
        copy = self.model_copy()
        copy._member_schema = name
        return copy
