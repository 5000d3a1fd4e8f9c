"""Probes: whether a new connection can be made to each of a connection's hosts."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from headrace_query_runner.fetch.failures import host_failure
from headrace_query_runner.fetch.hidden_fields import HiddenFields
from headrace_query_runner.fetch.host_spans import describe_host, host_span
from headrace_query_runner.fetch.members import SelectedMember, located
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code
from headrace_shared.models.base import Model, is_empty
from headrace_shared.models.connections.ssh import OfferedHostKey
from headrace_shared.models.internal.resolved import MemberListing
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import Outcome
from headrace_shared.net.ssh.tunnels import logging_in_anew


class ProbedHost(Model):
    host: str
    outcome: Outcome
    duration_ms: int
    error: Failure | None


class ProbedBastion(OfferedHostKey):
    connection: str
    """The connection whose `ssh` names the bastion."""


class Probe(Model):
    ok: bool
    """True if every host answered."""
    status: Literal["succeeded", "partial", "failed"]
    message: str
    hosts: list[ProbedHost]
    bastions: list[ProbedBastion] = Field([], exclude_if=is_empty)
    """The host key that each SSH bastion offered. Absent if none did, and for non-admins."""

    def after(self, listing: MemberListing) -> "Probe":
        """It is not `ok` if the query that listed its hosts failed or was not complete."""
        if listing.is_complete:
            return self
        return Probe(
            ok=False,
            status="failed" if self.status == "failed" else "partial",
            message=listing.error.detail
            if listing.error
            else f"{self.message.rstrip('.')}. {Code.MEMBERS_UNLISTED.meaning}",
            hosts=self.hosts,
            bastions=self.bastions,
        )


async def probe(members: Sequence[SelectedMember], caller: Caller, hosts_at_once: int) -> Probe:
    slots = asyncio.Semaphore(hosts_at_once)
    hidden = HiddenFields.of_members(members, caller)

    async def probe_host(host: SelectedMember) -> ProbedHost:
        outcome: Outcome = "failed"
        async with slots:
            started, error = time.perf_counter(), host.error
            with host_span(host.label, host.connection) as span:
                try:
                    if error is None:
                        connection = located(host.driver, host.connection, host.member)
                        await host.driver.probe(connection, caller)
                        outcome = "answered"
                except Exception as cause:
                    outcome, error = host_failure(cause, host.connection)
                describe_host(span, outcome, error, None)
        duration_ms = round((time.perf_counter() - started) * 1000)
        error = error and hidden.in_failure(error)
        return ProbedHost(host=host.label, outcome=outcome, duration_ms=duration_ms, error=error)

    with logging_in_anew() as logins:
        summary = _summary(await asyncio.gather(*map(probe_host, members)))
    tunnels = {each.connection_name: each.connection.tunnel for each in members}
    bastions = [
        ProbedBastion(connection=name, **dict(logins.offered[tunnel]))
        for name, tunnel in tunnels.items()
        if caller.admin and tunnel in logins.offered
    ]
    return summary.model_copy(update={"bastions": bastions})


def _summary(hosts: Sequence[ProbedHost]) -> Probe:
    """The time is that of the slowest host that answered."""
    times = [host.duration_ms for host in hosts if host.error is None]
    counts = Counter(host.outcome for host in hosts if host.error)
    missing = [f"{count} of {len(hosts)} hosts {outcome}" for outcome, count in counts.items()]
    if times:
        message = ", ".join([f"Connected in {max(times)} ms", *missing])
    elif causes := Counter(host.error.detail for host in hosts if host.error):
        ((commonest, _),) = causes.most_common(1)
        message = commonest if len(hosts) == 1 else f"{', '.join(missing)}. {commonest}"
    else:
        message = "The collection has no hosts."
    return Probe(
        ok=bool(times) and not missing,
        status="failed" if not times else "partial" if missing else "succeeded",
        message=message,
        hosts=list(hosts),
    )
