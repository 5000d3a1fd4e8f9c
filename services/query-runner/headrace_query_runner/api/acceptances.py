"""Accepting a check's differences, and listing and withdrawing the acceptances."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Depends, Path, Query, Response
from pydantic_core import to_json

from headrace_query_runner.api.dependencies import Catalog, Settings
from headrace_query_runner.checks.history.acceptances import AcceptanceStore
from headrace_query_runner.checks.history.accepting import difference_in
from headrace_query_runner.checks.history.store import ShownRun, TrackStore
from headrace_query_runner.checks.history.tracks import Basis
from headrace_query_runner.runs.readers.access import Reader
from headrace_query_runner.runs.records.store import RUN_ID_PATTERN, is_run_id, new_run_id
from headrace_shared.core.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from headrace_shared.http.audit import Audit
from headrace_shared.http.paging import PAGE_BYTES, page_reply
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import Name, Page
from headrace_shared.models.checks.acceptances import Acceptance, AcceptRequest

MAX_ACCEPTANCES = 10_000
MAX_KEY_BYTES = 64 * 1024
MAX_DAYS = 36_500
AUDITED_AS = "acceptances"

router = public_router("checks")


@dataclass(frozen=True)
class _SeenCheck:
    name: str
    basis: Basis
    connection_ids: Set[str]
    reader: Reader

    def require_query(self, of_run: Set[str] = frozenset()) -> None:
        """A run may have used more connections, which its member queries named."""
        if not self.reader.may_query({*self.connection_ids, *of_run}):
            raise Forbidden(
                "Accepting a difference, or withdrawing an acceptance, needs `query` on all of "
                "the check's connections."
            )


async def _seen_check(
    name: Annotated[Name, Path()], caller: AnyCaller, catalog: Catalog, settings: Settings
) -> _SeenCheck:
    resolved = await catalog.check(name, caller)
    assert resolved.id
    basis = Basis.of(resolved.id, resolved.check, settings)
    return _SeenCheck(name, basis, resolved.connection_ids, await Reader.of(caller, catalog))


TheCheck = Annotated[_SeenCheck, Depends(_seen_check)]
Store = Annotated[AcceptanceStore, provided(AcceptanceStore)]
Tracks = Annotated[TrackStore, provided(TrackStore)]


@router.post(
    "/checks/{name}/accepted",
    status_code=201,
    responses=refusals(Forbidden, NotFound, Conflict, Unavailable),
)
async def accept_difference(
    body: AcceptRequest, check: TheCheck, store: Store, tracks: Tracks, audit: Audit
) -> Acceptance:
    """Accepts one difference as it stands, for later runs with the same parameter values."""
    now = datetime.now(UTC)
    check.require_query()
    _check_limits(body, now)
    run = await _run_of(check, body.run_id, tracks)
    check.require_query(run.connection_ids)
    entries = await difference_in(run, body.key, check.basis, tracks)
    if await store.count_others(check.basis, run, int(entries["key"][0]), now) >= MAX_ACCEPTANCES:
        raise Conflict(
            f"A check can have {MAX_ACCEPTANCES:,} acceptances. Withdraw some, or leave such rows "
            "out with a filter.",
            code="too_many_acceptances",
        )
    acceptance = Acceptance(
        id=new_run_id(now),
        key=body.key,
        note=body.note,
        until=body.until and body.until.astimezone(UTC),
        accepted_by=check.reader.caller.user,
        accepted_at=now,
        run_id=run.id,
    )
    await audit.record("create", AUDITED_AS, check.name, [acceptance.id])
    await store.put(acceptance, run, entries)
    return acceptance


@router.get(
    "/checks/{name}/accepted", response_model=Page[Acceptance], responses=refusals(NotFound)
)
async def list_acceptances(
    check: TheCheck,
    store: Store,
    cursor: Annotated[str | None, Query(pattern=f"^{RUN_ID_PATTERN}$")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """Lists a check's acceptances that have not ended, newest first."""
    items: list[bytes] = []
    last_id, page_bytes = None, 0
    async for each in store.newest(check.basis, cursor, datetime.now(UTC)):
        if check.reader.may_view(each.connection_ids):
            page_bytes += len(each.json)
            if len(items) == limit or page_bytes > PAGE_BYTES:
                return page_reply(items, last_id)
            items.append(each.json)
            last_id = each.id
    return page_reply(items, None)


@router.delete(
    "/checks/{name}/accepted/{id}",
    status_code=204,
    responses=refusals(Forbidden, NotFound, Unavailable),
)
async def withdraw_acceptance(id: str, check: TheCheck, store: Store, audit: Audit) -> None:
    """Withdraws an acceptance, so that its difference counts again from the next run."""
    check.require_query()
    found = await store.get(check.basis, id, datetime.now(UTC)) if is_run_id(id) else None
    if not (found and check.reader.may_view(found.connection_ids)):
        raise NotFound.named("acceptance", id)
    check.require_query(found.connection_ids)
    await audit.record("delete", AUDITED_AS, check.name, [id])
    await store.delete(id)


def _check_limits(body: AcceptRequest, now: datetime) -> None:
    if body.until and not now < body.until <= now + timedelta(days=MAX_DAYS):
        raise Invalid.at("until", "Give a time within the next 100 years, or leave it out.")
    if len(to_json(body.key)) > MAX_KEY_BYTES:
        raise Invalid.at("key", f"A key of over {MAX_KEY_BYTES:,} bytes cannot be accepted.")


async def _run_of(check: _SeenCheck, run_id: str | None, tracks: TrackStore) -> ShownRun:
    run = (
        await tracks.find_run(check.basis, run_id) if run_id is None or is_run_id(run_id) else None
    )
    if run and check.reader.may_view(run.connection_ids):
        return run
    which = "no run" if run_id is None else "no run with this `run_id`"
    raise Conflict(
        f"The check '{check.name}', as it is now, has {which} that you can see and that compared "
        "any rows. Run it, and accept a difference of that run.",
        code="no_run",
    )
