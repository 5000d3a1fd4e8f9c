"""Runs each member query as a run of its own, and fills in the members that it lists."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import pyarrow as pa

from headrace_query_runner.discovery import member_rows
from headrace_query_runner.discovery.resolved_tree import (
    QueriedFleet,
    R,
    host_count,
    queried_fleets,
    replace_fleets,
    with_unlisted_hosts,
)
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.readers.access import Reader
from headrace_query_runner.runs.readers.refusals import plan_hiding_variables
from headrace_query_runner.runs.records.masking import without_connection_fields
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.runs.source_runs import is_down, parameter_names
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.internal.resolved import (
    MemberListing,
    MemberQuery,
    ResolvedConnection,
    ResolvedJoin,
    ResolvedSource,
    ResolvedTargets,
)
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import RunRequest

T = TypeVar("T")


@dataclass(frozen=True)
class _Context:
    """What a member query takes from the run that it serves."""

    reader: Reader
    now: datetime
    time_zone: str | None
    max_age_seconds: float | None
    connection_ids: frozenset[str]


@dataclass(frozen=True)
class _Answer:
    source: ResolvedSource | ResolvedJoin
    """With the members of its own member queries."""
    listing: MemberListing
    rows: pa.Table
    """Empty if it failed."""


class MemberFinder:
    def __init__(
        self,
        settings: QueryRunnerSettings,
        catalog: CatalogClient,
        runs: Runs,
        sources: SourceRunner,
    ) -> None:
        self._settings = settings
        self._catalog = catalog
        self._runs = runs
        self._sources = sources

    async def with_members(
        self,
        resolved: R,
        reader: Reader,
        request: RunRequest | None = None,
        now: datetime | None = None,
    ) -> R:
        """Each fleet with a member query gets its `members`, and a `listing` that says how it went.

        Raises `Invalid` if a query cannot start, or lists more hosts than a run may have.
        """
        if not (fleets := list(queried_fleets(resolved, request.values if request else {}))):
            return resolved
        context = _Context(
            reader,
            now or datetime.now(UTC),
            request.time_zone if request else None,
            request.max_age_seconds if request else None,
            resolved.connection_ids,
        )
        # Sources with the same query get the same list, so a check compares the same hosts.
        requests = [_request_for(fleet, context) for fleet in fleets]
        keys = [
            self._settings.keyed_hash(f.query.source, r)
            for f, r in zip(fleets, requests, strict=True)
        ]
        distinct = dict(zip(keys, zip(fleets, requests, strict=True), strict=True))
        answers = await _all(self._ask(*each, context) for each in distinct.values())
        by_key = dict(zip(distinct, answers, strict=True))
        selected = {
            id(fleet.targets): await asyncio.to_thread(_narrowed, by_key[key], fleet.query)
            for fleet, key in zip(fleets, keys, strict=True)
        }
        count = host_count(resolved, lambda targets: selected[id(targets)].rows.num_rows)
        await self._catalog.check_host_count(count, reader.caller)
        filled = await _all(self._fill(each, selected[id(each.targets)], reader) for each in fleets)
        by_id = dict(zip(selected, filled, strict=True))
        resolved = replace_fleets(resolved, lambda fleet: by_id.get(id(fleet), fleet))
        wanted = request.only_hosts if request else None
        return with_unlisted_hosts(resolved, wanted) if wanted else resolved

    async def _ask(self, fleet: QueriedFleet, request: RunRequest, context: _Context) -> _Answer:
        source, reader = fleet.query.source, context.reader
        if fleet.reference and not source.reference:  # saved too, so others may read its run
            source = source.model_copy(update={"reference": f"{fleet.reference}/members"})
        source = await self.with_members(source, reader, request, context.now)
        plan = self._plan(source, request, context)
        run = self._runs.start_or_share(plan, reader.caller, request.max_age_seconds)
        with self._runs.waiting_for(run):
            await run.ended.wait()
            return _Answer(
                source, _listing_of(run), pa.table({}) if run.table is None else run.table
            )

    def _plan(
        self, source: ResolvedSource | ResolvedJoin, request: RunRequest, context: _Context
    ) -> RunPlan:
        caller = context.reader.caller
        plan_source = partial(self._sources.plan, request=request, caller=caller, now=context.now)
        try:
            plan = plan_hiding_variables(plan_source, source, context.reader)
        except Invalid as refusal:
            detail = f"For the member query, {refusal.detail}"
            errors = [each for each in refusal.errors if each.field.startswith("values.")]
            raise Invalid(detail, code=refusal.code, errors=errors) from None

        async def execute(run: LiveRun) -> pa.Table:
            rows, notices = member_rows.without_secrets(await plan.execute(run))
            run.add_notices(*notices)
            return rows

        # Only those who may read the run that it serves may read this one.
        connection_ids = plan.connection_ids | context.connection_ids
        return replace(
            plan,
            execute=execute,
            identity=self._settings.keyed_hash("members", plan.identity, sorted(connection_ids)),
            connection_ids=connection_ids,
            origin=None,
        )

    async def _fill(self, fleet: QueriedFleet, answer: _Answer, reader: Reader) -> ResolvedTargets:
        query = fleet.query.model_copy(update={"source": answer.source})
        members = await asyncio.to_thread(member_rows.members_from, answer.rows)
        names = member_rows.connection_names(members)
        named = await self._catalog.member_connections(names, query, reader.caller) if names else {}
        failures = {name: each for name, each in named.items() if isinstance(each, Failure)}
        usable = {n: each for n, each in named.items() if isinstance(each, ResolvedConnection)}
        members = list(member_rows.failing_with(failures, members))
        found = {"members": members, "member_connections": usable, "listing": answer.listing}
        return fleet.targets.model_copy(update=found | {"member_query": query})


def _narrowed(answer: _Answer, query: MemberQuery) -> _Answer:
    """With only the rows that its `where` selects."""
    try:
        return replace(answer, rows=member_rows.selected_rows(answer.rows, query.where))
    except RunFailed as failed:
        error = Failure(code=failed.code, detail=failed.detail)
        return _Answer(
            answer.source, answer.listing.model_copy(update={"error": error}), pa.table({})
        )


def _request_for(fleet: QueriedFleet, context: _Context) -> RunRequest:
    source = fleet.query.source
    declared = parameter_names(source)
    return RunRequest(
        source=source.reference or source.source,
        values={name: value for name, value in fleet.values.items() if name in declared},
        time_zone=context.time_zone,
        max_age_seconds=context.max_age_seconds,
    )


def _listing_of(run: LiveRun) -> MemberListing:
    """Masked now, as the run that it serves has other connections to mask by."""
    record = without_connection_fields(run.record)
    if error := record.error:
        failure = Failure(code=error.code, detail=f"In the member query: {error.detail}")
        outage = Notice(Code.MEMBERS_UNREACHABLE, "The member query's hosts did not answer.")
        return MemberListing(run_id=record.id, error=failure, notices=[outage] * is_down(record))
    notices = [
        Notice(each.code, each.text and f"In the member query: {each.text}")
        for each in run.notices
        if each.code.effect != "note" or each.code is Code.SECRET_COLUMN
    ]
    if not record.complete:
        text = (
            f"The member query is not complete ({', '.join(record.incomplete_reasons)}), so "
            "members may be missing. The record of its run has the details."
        )
        notices.append(Notice(Code.MEMBERS_UNLISTED, text))
    return MemberListing(run_id=record.id, notices=notices)


async def _all(work: Iterable[Awaitable[T]]) -> list[T]:
    """At once. The first error cancels the rest, and is raised as it is and not in a group."""
    tasks = list(map(asyncio.ensure_future, work))
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
