"""Which members of a collection a run or a probe contacts."""

import posixpath
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import name_hosts
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.hosts import plain_host
from headrace_shared.models.connections.sql import HostConnection
from headrace_shared.models.internal.resolved import ResolvedMember, ResolvedTargets
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.members import Member


def select_members(
    resolved: ResolvedTargets, only_hosts: Sequence[str] | None = None
) -> list[ResolvedMember]:
    """In the collection's order. With no collection, one member with the connection's name."""
    connection, members = resolved.connection, resolved.members
    if members is None:
        members = [ResolvedMember(label=connection.name, member=None)]
    if connection.unreadable:
        members = [each.model_copy(update={"error": connection.unreadable}) for each in members]
    members = list(_without_duplicates(connection.settings, members))
    return members if only_hosts is None else _only(members, only_hosts)


def _without_duplicates(
    connection: BaseConnection, members: list[ResolvedMember]
) -> Iterator[ResolvedMember]:
    """A database under a second label is not queried again, as its rows would count twice."""
    first_label_by_address: dict[Hashable, str] = {}
    for each in members:
        if each.member and not each.error:
            first = first_label_by_address.setdefault(_address(connection, each.member), each.label)
            if first != each.label:
                detail = (
                    f"It is the same database as '{first}', so its rows would count twice. "
                    "Remove one of the two from the collection, or correct its address."
                )
                error = Failure(code="duplicate_member", detail=detail)
                each = each.model_copy(update={"error": error})
        yield each


def _address(connection: BaseConnection, member: Member) -> Hashable:
    if not isinstance(connection, HostConnection):
        return posixpath.normpath(member.host or ""), member.port, member.database
    host = member.host or connection.host
    with suppress(ValueError):  # such a host is refused later, by the driver
        host = plain_host(host).removesuffix(".")
    return host, member.port or connection.port, member.database or connection.database


def _only(members: list[ResolvedMember], labels: Sequence[str]) -> list[ResolvedMember]:
    known = dict.fromkeys(each.label for each in members)
    if unknown := [label for label in labels if label not in known]:
        raise Invalid.at(
            "only_hosts",
            f"The source has no host named {name_hosts(unknown)}. It has "
            f"{name_hosts(known) or 'none'}.",
            code="unknown_host",
        )
    wanted = set(labels)
    return [each for each in members if each.label in wanted]
