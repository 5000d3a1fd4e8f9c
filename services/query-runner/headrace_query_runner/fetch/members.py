"""Which members of a collection a run or a probe contacts, and with which connection."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from headrace_query_runner.drivers.base import Driver, HostError, Unreachable
from headrace_query_runner.drivers.registry import Drivers
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import name_hosts
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.internal.resolved import (
    ResolvedConnection,
    ResolvedMember,
    ResolvedTargets,
)
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.members import Member


@dataclass(frozen=True)
class SelectedMember:
    label: str
    connection_name: str
    connection: BaseConnection
    """With this member's login, but not yet its address: see `located`."""
    driver: Driver[Any]
    member: Member | None
    """None without a collection, and for some members that have an `error`."""
    error: Failure | None
    """Set for a member that fails without being contacted."""


def select_members(
    resolved: ResolvedTargets,
    drivers: Drivers,
    only_hosts: Sequence[str] | None = None,
    check_connection: Callable[[ResolvedConnection], object] = lambda _: None,
) -> list[SelectedMember]:
    """In the collection's order. With no collection, one member with the connection's name.

    Raises `Invalid` if the source's own connection cannot serve the collection. If
    `check_connection` raises it for another connection, that connection's members fail.
    """
    own, members = resolved.connection, resolved.members
    driver = drivers.of(own.settings)
    if members is None:
        itself = ResolvedMember(label=own.name, member=None)
        return _only([_select(itself, own, drivers)], only_hosts)
    if not (resolved.member_connections or resolved.member_query):
        driver.check_fans_out(own.settings)

    @cache
    def failure_of(name: str) -> Failure | None:
        try:
            drivers.of(resolved.member_connections[name].settings)
            check_connection(resolved.member_connections[name])
        except Invalid as refusal:
            return Failure(code=refusal.code, detail=refusal.detail)
        return None

    def select(each: ResolvedMember) -> SelectedMember:
        name = each.member and each.member.connection
        if not name or name == own.name or each.error:
            return _select(each, own, drivers)
        if error := failure_of(name):
            return _select(each.model_copy(update={"member": None, "error": error}), own, drivers)
        return _select(each, resolved.member_connections[name], drivers)

    return _only(list(_without_duplicates(list(map(select, members)))), only_hosts)


def located(
    driver: Driver[Any], connection: BaseConnection, member: Member | None
) -> BaseConnection:
    """The connection to open for a member. Raises `HostError` if it may not be opened."""
    if pause := connection.pause:  # a planned outage, so checks and pipelines wait it out
        raise Unreachable(pause.code, pause.detail)
    if member is None or not any(_place(member)):
        return connection
    try:
        driver.check_fans_out(connection)
    except Invalid as error:
        raise HostError("host_not_allowed", error.detail) from None
    pointed: BaseConnection = driver.for_member(connection, member)
    return pointed


def _select(
    each: ResolvedMember, connection: ResolvedConnection, drivers: Drivers
) -> SelectedMember:
    login = each.label if each.member else ""  # without a collection, the connection's own
    settings = connection.settings.with_login_of(login)
    error = each.error or connection.unreadable_for(login)
    return SelectedMember(
        each.label, connection.name, settings, drivers.of(settings), each.member, error
    )


def _without_duplicates(members: list[SelectedMember]) -> Iterator[SelectedMember]:
    """A database under a second label is not queried again, as its rows would count twice."""
    first_label_by_address: dict[Hashable, str] = {}
    for each in members:
        if each.member and not each.error:
            first = first_label_by_address.setdefault(_address(each, each.member), each.label)
            if first != each.label:
                detail = (
                    f"It is the same database as '{first}', so its rows would count twice. "
                    "Remove one of the two from the collection, or correct its address."
                )
                each = replace(each, error=Failure(code="duplicate_member", detail=detail))
        yield each


def _address(selected: SelectedMember, member: Member) -> Hashable:
    address = selected.driver.address_of(selected.connection, member)
    return address or (selected.connection_name, *_place(member))


def _place(member: Member) -> tuple[object, ...]:
    return member.host, member.port, member.database, member.schema_name


def _only(members: list[SelectedMember], labels: Sequence[str] | None) -> list[SelectedMember]:
    if labels is None:
        return members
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
