"""The `ssh` field of the connections that can go through a bastion."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from headrace_shared.models.base import UNREADABLE, Model, Port, ShortText
from headrace_shared.models.connections.hosts import Host
from headrace_shared.models.connections.ssh_keys import load_private_key, plain_host_keys

PRIVATE_KEY = "ssh.private_key"
MAX_KEY_CHARACTERS = 50_000


def _usable_key(key: SecretStr | None) -> SecretStr | None:
    if key and key.get_secret_value() != UNREADABLE:
        if len(key) > MAX_KEY_CHARACTERS:
            raise ValueError("This is too long to be a key. Give one key's file")
        load_private_key(key.get_secret_value())
    return key


HostKeys = Annotated[str, Field(max_length=MAX_KEY_CHARACTERS), AfterValidator(plain_host_keys)]


class SshTunnel(Model):
    """An SSH server, or bastion, that makes the connections to the hosts for Headrace."""

    host: Host
    """The bastion's name or IP address, as the Headrace server reaches it."""
    port: Port = 22
    """The bastion's SSH port."""
    user: ShortText
    """The user on the bastion. It needs to forward TCP connections, and needs no shell."""
    private_key: Annotated[SecretStr | None, AfterValidator(_usable_key)] = None
    """That user's private key, in OpenSSH or PEM format, with no passphrase."""
    host_key: HostKeys | None = None
    """The bastion's public key, or several on a line each. Saving requires it. Test the
    connection without it to see the key that the bastion offers."""

    def secrets(self) -> dict[str, str]:
        return {PRIVATE_KEY: self.private_key.get_secret_value()} if self.private_key else {}

    def with_secrets(self) -> dict[str, Any]:
        """An omitted key stays omitted, and so keeps its stored value."""
        body = self.model_dump(mode="json", exclude={"private_key"})
        is_given = "private_key" in self.model_fields_set
        return body | {"private_key": self.secrets().get(PRIVATE_KEY)} if is_given else body


class OfferedHostKey(Model):
    """What a bastion presented as its identity."""

    host_key: str
    """In the form that `ssh.host_key` takes."""
    fingerprint: str
    """As `ssh-keygen -l` prints it."""
    confirmed: bool
    """Whether `ssh.host_key` has this key."""
