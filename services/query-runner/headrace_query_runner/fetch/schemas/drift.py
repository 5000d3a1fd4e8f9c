"""Reads the schema of every member of a collection, to find those that differ."""

import asyncio
from collections.abc import Sequence

from headrace_query_runner.drivers.base import DeclaredColumn, DeclaringSession, HostError, Session
from headrace_query_runner.fetch.failures import host_failure
from headrace_query_runner.fetch.hidden_fields import HiddenFields
from headrace_query_runner.fetch.host_spans import describe_host, host_span
from headrace_query_runner.fetch.members import SelectedMember, located
from headrace_query_runner.fetch.schemas.grouping import (
    MAX_DISTINCT_ENTRIES,
    SchemaGroups,
    TooManySchemas,
)
from headrace_query_runner.fetch.schemas.listing import listing_session
from headrace_shared.core.fair_semaphore import FairSemaphore
from headrace_shared.core.identity import Caller
from headrace_shared.models.drift import Drift, UnansweredMember
from headrace_shared.models.results import Failure
from headrace_shared.net.ssh.tunnels import failing_once

# Each listing in progress is held whole, so this is lower than the limit for a run's hosts.
LISTINGS_AT_ONCE = 32


class DriftFinder:
    def __init__(self, hosts_at_once: int, timeout_seconds: float) -> None:
        self._hosts_at_once = min(hosts_at_once, LISTINGS_AT_ONCE)
        self._timeout_seconds = timeout_seconds
        self._slots = FairSemaphore(LISTINGS_AT_ONCE)

    async def find(self, members: Sequence[SelectedMember], caller: Caller) -> Drift:
        """Always asks the members, as a cached schema would hide the latest migration."""
        groups = SchemaGroups([each.label for each in members])
        tenants = {each.member.schema_name for each in members if each.member} - {None}
        failures: dict[int, UnansweredMember] = {}
        hidden = HiddenFields.of_members(members, caller)
        pending = enumerate(members)

        async def worker() -> None:
            for position, each in pending:
                with host_span(each.label, each.connection) as span:
                    try:
                        if each.error:
                            raise HostError(each.error.code, each.error.detail)
                        columns = await self._columns_of(each, caller)
                        # Other tenants of a member's database have tables of their own.
                        own = (column for column in columns if _qualifier(column) not in tenants)
                        groups.add(position, _engine_of(each), own)
                        describe_host(span, "answered", None, None)
                    except Exception as cause:
                        failures[position] = failure = _unanswered(each, cause, hidden)
                        describe_host(span, failure.outcome, failure.error, None)

        with failing_once():
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._hosts_at_once):
                    tasks.create_task(worker())
        return Drift(
            complete=bool(members) and not failures,
            groups=await asyncio.to_thread(groups.largest_first),
            unanswered=[failures[position] for position in sorted(failures)],
            warnings=[] if members else ["The collection has no members."],
        )

    async def _columns_of(self, each: SelectedMember, caller: Caller) -> list[DeclaredColumn]:
        connection = located(each.driver, each.connection, each.member)
        async with (
            self._slots.take(),
            listing_session(each.driver, connection, caller, self._timeout_seconds) as session,
        ):
            return await _declared_columns(
                session, each.member.schema_name if each.member else None
            )


async def _declared_columns(session: Session, tenant: str | None) -> list[DeclaredColumn]:
    if isinstance(session, DeclaringSession):
        return await session.declared_columns(only_own_schema=bool(tenant))
    own = f"{tenant}." if tenant else ""
    return [
        DeclaredColumn(table.name.removeprefix(own), column.name, column.type)
        for table in await session.tables()
        if table.name.startswith(own) or "." not in table.name
        for column in table.columns
    ]


def _qualifier(column: DeclaredColumn) -> str:
    return column.table.rpartition(".")[0]


def _engine_of(each: SelectedMember) -> str:
    """Products that share a driver also share the names of their types."""
    return each.driver.metadata.runs_on or each.connection.type


def _unanswered(each: SelectedMember, cause: Exception, hidden: HiddenFields) -> UnansweredMember:
    if isinstance(cause, TooManySchemas):
        detail = (
            f"The members' distinct schemas have over {MAX_DISTINCT_ENTRIES:,} tables and columns "
            "in all. Compare a smaller collection."
        )
        error = Failure(code="too_many_schemas", detail=detail)
        return UnansweredMember(host=each.label, outcome="failed", error=error)
    outcome, error = host_failure(cause, each.connection)
    return UnansweredMember(
        host=each.label,
        outcome="unreachable" if outcome == "unreachable" else "failed",
        error=hidden.in_failure(error),
    )
