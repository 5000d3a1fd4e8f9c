"""A credential may leave this machine only over verified TLS, unless its connection opts out.

This covers credentials that whoever answers at the address could read. Unverified TLS does
not prevent that, and neither does encrypting to a key that the server has just sent.
"""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Model, is_none
from headrace_shared.models.connections.hosts import is_loopback


class PlaintextRule(Model):
    allow_plaintext: bool = False
    """Allows sending a readable password or token to another machine without verified TLS."""
    plaintext_use: Literal["allowed", "inherited"] | None = Field(
        None, exclude_if=is_none, json_schema_extra={"readOnly": True}
    )
    """Set if the connection may send a credential in plaintext. `inherited` means that an upgrade
    allowed it: a save that omits `allow_plaintext` keeps it, unless the address changes."""

    sends_only_when_asked: ClassVar[bool] = False
    """True if most such servers use challenge-response, so that the driver decides at login."""
    tls_advice: ClassVar[str] = "Set `tls` to verify-full"

    @abstractmethod
    def has_exposed_credential(self) -> bool:
        """Whether the protocol can send its credential in readable form, without verified TLS."""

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
        """As far as is known before connecting."""
        return self.sends_only_when_asked or not self.withholds_credential_from(host)

    def plaintext_refusal(self, advice: str | None = None) -> str:
        return (
            "The credential would leave this machine in readable form, without verified TLS. "
            f"{advice or self.tls_advice}, or set `allow_plaintext` to true"
        )

    @model_validator(mode="after")
    def _can_log_in_to_its_own_hosts(self) -> Self:
        if not all(map(self.can_log_in_to, self.own_hosts())):
            raise ValueError(self.plaintext_refusal())
        return self


class HttpPlaintextRule(PlaintextRule):
    allow_http: bool = False
    """An alias of `allow_plaintext`. Setting either one is enough."""

    tls_advice = "Use https://"

    def allows_plaintext(self) -> bool:
        return self.allow_plaintext or self.allow_http
