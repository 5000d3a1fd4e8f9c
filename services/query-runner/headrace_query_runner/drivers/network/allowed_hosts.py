"""A fan-out hands the password to every host on its list, so each is checked before dialling."""

from collections.abc import Sequence

from headrace_query_runner.drivers.base import HostError
from headrace_shared.models.connections.hosts import host_pattern, plain_host
from headrace_shared.models.sources.collections import Member


def allowed_target(
    own_host: str, own_port: int, allowed_hosts: Sequence[str], member: Member
) -> tuple[str, int]:
    """The host and port to dial for a member. Raises `HostError`."""
    try:
        host = plain_host(member.host) if member.host else own_host
    except ValueError as error:
        raise HostError("host_not_allowed", f"This host was not dialled. {error}.") from None
    port = member.port or own_port
    if (host, port) != (own_host, own_port) and not any(
        host_pattern(pattern).matches(host, port, own_port) for pattern in allowed_hosts
    ):
        raise HostError(
            "host_not_allowed",
            "This host and port match none of the connection's `allowed_hosts`, so it was "
            "not dialled. An admin can add it there.",
        )
    return host, port
