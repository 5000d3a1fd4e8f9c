"""What can go wrong on the way through a bastion.

The messages name no host or user: only admins may see a connection's fields.
"""

import os
import socket

from headrace_shared.models.results import Failure

_CANNOT_CONNECT = "The bastion is up, but"


class TunnelError(Exception):
    """Not an `OSError`, so that no client takes it for a failure of its own socket."""

    def __init__(self, code: str, detail: str, *, is_outage: bool = False) -> None:
        super().__init__(detail)
        self.failure = Failure(code=code, detail=detail)
        self.is_outage = is_outage
        """Whether it may pass with no change to any settings."""


class LoginError(TunnelError):
    """It would be the same for every host behind the bastion."""

    def again(self) -> "LoginError":
        """A copy for another task to raise, since an exception collects its traceback."""
        return LoginError(self.failure.code, self.failure.detail, is_outage=self.is_outage)


def not_installed() -> LoginError:
    advice = "Run `pip install 'headrace[ssh]'` and restart Headrace."
    return LoginError("driver_unavailable", f"The client for SSH is not installed. {advice}")


def bastion_down(cause: str) -> LoginError:
    return LoginError(
        "ssh_unreachable",
        f"The SSH bastion {cause}, so the host behind it was not tried. Check `ssh.host` and "
        "`ssh.port`, and that the Headrace server can reach the bastion.",
        is_outage=True,
    )


def bastion_not_reached(error: OSError) -> LoginError:
    if isinstance(error, socket.gaierror):
        return bastion_down("has a name that does not resolve")
    reason = f" ({os.strerror(error.errno)})" if error.errno else ""
    return bastion_down(f"could not be reached{reason}")


def no_common_algorithm() -> LoginError:
    return LoginError(
        "ssh_failed", "The SSH bastion offers no algorithms that Headrace accepts. Upgrade it."
    )


def unusable_setting(cause: str) -> LoginError:
    return LoginError("ssh_failed", f"The SSH client could not start: {cause}.")


def no_private_key() -> LoginError:
    return LoginError("ssh_key_refused", "`ssh.private_key` has no value. An admin can enter it.")


def key_refused() -> LoginError:
    return LoginError(
        "ssh_key_refused",
        "The SSH bastion refused the key. Check `ssh.user`, and that its authorized_keys has the "
        "public half of `ssh.private_key`.",
    )


def host_key_missing(fingerprint: str) -> LoginError:
    return LoginError(
        "ssh_host_key_missing",
        f"The SSH bastion offers the host key {fingerprint}. Headrace did not log in. Compare that "
        "with the bastion's own, then give the key as `ssh.host_key`.",
    )


def host_key_changed(fingerprint: str) -> LoginError:
    return LoginError(
        "ssh_host_key_changed",
        f"The SSH bastion offers the host key {fingerprint}, which is not in `ssh.host_key`. "
        "Headrace did not log in, as this may be an impostor. If the bastion's key was replaced, "
        "an admin can confirm the new one with a probe.",
    )


def forwarding_refused() -> TunnelError:
    return TunnelError(
        "ssh_forwarding_refused",
        "The SSH bastion does not let this user forward to the host. Check AllowTcpForwarding and "
        "PermitOpen in its sshd_config, and the key's options in authorized_keys.",
    )


def host_silent(seconds: float) -> TunnelError:
    cause = f"it got no answer from the host in {seconds:g} seconds. Check any firewall"
    return _host_down("connect_timeout", cause)


def host_not_reached(reason: str) -> TunnelError:
    """The protocol has one code for all of these. OpenSSH's `reason` is the system's message."""
    reason = reason.lower()
    if "refused" in reason:
        cause = "the host refused its connection. Check the port, and that the database is running"
        return _host_down("connection_refused", cause)
    if "name" in reason:
        return _host_down("name_not_resolved", "it cannot resolve the host's name. Check it")
    if "timed out" in reason:
        return _host_down("connect_timeout", "it got no answer from the host. Check any firewall")
    return _host_down("host_unreachable", "it cannot reach the host. Check the route between them")


def _host_down(code: str, cause: str) -> TunnelError:
    return TunnelError(code, f"{_CANNOT_CONNECT} {cause}.", is_outage=True)
