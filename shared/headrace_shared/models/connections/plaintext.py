"""A readable credential leaves loopback only over verified TLS, unless its connection allows it.

Readable means that whoever answers at the address learns it. TLS that checks no certificate does
not prevent that, and neither does encrypting to a key that the server has just sent.
"""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Model
from headrace_shared.models.connections.hosts import is_loopback


class PlaintextRule(Model):
    allow_plaintext: bool = False
    """Lets a readable password or token go to a host off loopback without verified TLS."""
    plaintext_use: Literal["allowed", "inherited"] | None = Field(
        None, exclude_if=lambda value: value is None, json_schema_extra={"readOnly": True}
    )
    """Set while the connection may rely on that. `inherited` means that an upgrade allowed it, and
    that a save which leaves out `allow_plaintext` keeps it for the same address."""

    sends_only_when_asked: ClassVar[bool] = False
    """Most servers of its kind ask only for a proof, so the driver decides during the login."""
    tls_advice: ClassVar[str] = "Set `tls` to verify-full"

    @abstractmethod
    def has_exposed_credential(self) -> bool:
        """Whether it has one that the protocol can send in readable form, and no verified TLS."""

    @abstractmethod
    def own_hosts(self) -> list[str]: ...

    def may_leave_loopback(self) -> bool:
        return not all(map(is_loopback, self.own_hosts()))

    def allows_plaintext(self) -> bool:
        return self.allow_plaintext

    def relies_on_plaintext(self) -> bool:
        return (
            self.allows_plaintext() and self.has_exposed_credential() and self.may_leave_loopback()
        )

    def withholds_credential_from(self, host: str) -> bool:
        if self.allows_plaintext() or is_loopback(host):
            return False
        return self.has_exposed_credential()

    def can_log_in_to(self, host: str) -> bool:
        """As far as can be told before it is dialled."""
        return self.sends_only_when_asked or not self.withholds_credential_from(host)

    def plaintext_refusal(self) -> str:
        return (
            "The credential would leave this machine in readable form, without verified TLS. "
            f"{self.tls_advice}, or set `allow_plaintext` to true"
        )

    @model_validator(mode="after")
    def _can_log_in_to_its_own_hosts(self) -> Self:
        if not all(map(self.can_log_in_to, self.own_hosts())):
            raise ValueError(self.plaintext_refusal())
        return self


class HttpPlaintextRule(PlaintextRule):
    allow_http: bool = False
    """Another name for `allow_plaintext`. Either one is enough."""

    tls_advice = "Use https://"

    def allows_plaintext(self) -> bool:
        return self.allow_plaintext or self.allow_http
