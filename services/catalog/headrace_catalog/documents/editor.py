"""Stores changes so that none delays a revocation, and none uses rights that were revoked.

A change is prepared in a `Draft`. The write lock is held only to check that the caller's rights
and the draft's inputs are unchanged, and to store it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from headrace_catalog.auth import identities, tokens
from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.documents import hidden_fields, pins
from headrace_catalog.documents.deletion_requests import Clearance, cleared_for_deletion
from headrace_catalog.documents.drafts import Draft, Throttle
from headrace_catalog.store.documents import Store, changing, reading
from headrace_catalog.store.kinds import GROUPS, PIPELINES, SOURCES, USERS
from headrace_shared.core.errors import Conflict, Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.state.database import Database

# These two, and a draft's limit on bytes, bound how long a change holds the write lock.
MAX_LINKS = 100_000
REDO_UNDER_LOCK_SECONDS = 1

MAX_URGENT_EDITS = 200  # an admin's small change may be a revocation, so it skips the queue
MAX_ATTEMPTS = 10
LONG_STRETCH_SECONDS = 0.02

T = TypeVar("T")
Plan = Callable[[Draft], Awaitable[T]]


class Editor:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._throttle = _CpuThrottle()
        self._queue = _FairLock()
        self._writing = _FairLock()  # so that waiting requests hold no pooled connection

    async def edit(
        self, caller: Caller, plan: Plan[T], *, is_large: bool = False, dry_run: bool = False
    ) -> T:
        """Stores the edits that `plan` adds to its draft. It may be called more than once."""
        is_exempt = caller.admin and not is_large
        throttle: Throttle = nullcontext if is_exempt else partial(self._throttle.take, caller.user)
        draft = Draft(self._database, caller, throttle)
        for _ in range(MAX_ATTEMPTS):
            result = await _run_plan(plan, draft)
            is_urgent = caller.admin and len(draft.edits) <= MAX_URGENT_EDITS
            transaction = reading(self._database) if dry_run else self._locked(caller, is_urgent)
            with suppress(_Outdated):
                async with (
                    cleared_for_deletion(self._database, _to_clear(draft), dry_run) as clearance,
                    transaction as store,
                ):
                    caller = await tokens.authenticate_again(store, caller)
                    if caller != draft.caller:
                        draft = Draft(self._database, caller, throttle)
                        raise _Outdated
                    if not dry_run and await draft.catch_up(store):
                        result = await _rerun_under_lock(plan, draft, store)
                    # What follows a source can change at any time, so this is checked last.
                    await Permissions(store, caller).require_may_edit_sources(
                        draft.updated(SOURCES)
                    )
                    if not dry_run:
                        await _store(draft, store, clearance)
                return result
        raise Conflict(
            "Others kept changing the documents that this saves or uses, so nothing was saved. "
            "Try again.",
            code="concurrent_changes",
        )

    @asynccontextmanager
    async def changing_tokens(self, caller: Caller) -> AsyncIterator[Permissions]:
        """Takes the write lock, and reads the caller's rights again."""
        async with self._locked(caller, is_urgent=True) as store:
            yield Permissions(store, await tokens.authenticate_again(store, caller))

    @asynccontextmanager
    async def changing_pins(self, caller: Caller) -> AsyncIterator[Permissions]:
        """The same, but behind any revocation."""
        async with self._locked(caller, is_urgent=False) as store:
            yield Permissions(store, await tokens.authenticate_again(store, caller))

    @asynccontextmanager
    async def _locked(self, caller: Caller, is_urgent: bool) -> AsyncIterator[Store]:
        """An urgent change waits for at most one ordinary change, and one per other user."""
        async with (
            nullcontext() if is_urgent else self._queue.take(caller.user),
            self._writing.take(caller.user),
            changing(self._database) as store,
        ):
            yield store


class _Outdated(Exception):
    """Release the write lock, and prepare the change again."""


class _FairLock:
    """Users take it in turn, however many requests each has waiting."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._by_user: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, user: str) -> AsyncIterator[None]:
        async with self._by_user.setdefault(user, asyncio.Lock()), self._lock:
            await asyncio.sleep(0)  # a free lock is taken without letting anything else run
            yield


class _CpuThrottle:
    """After a long stretch of computing, all drafts pause for the same time.

    Validating a document cannot be interrupted. Without the pause, another request would advance by
    only one step of the event loop for each such document.
    """

    def __init__(self) -> None:
        self._lock = _FairLock()
        self._rest_until = 0.0

    @asynccontextmanager
    async def take(self, user: str) -> AsyncIterator[None]:
        async with self._lock.take(user):
            if (rest_seconds := self._rest_until - time.monotonic()) > 0:
                await asyncio.sleep(rest_seconds)
            yield
            asyncio.get_running_loop().call_soon(self._end_stretch, time.monotonic())

    def _end_stretch(self, began_at: float) -> None:
        now = time.monotonic()
        if now - began_at > LONG_STRETCH_SECONDS:
            self._rest_until = now + (now - began_at)


async def _run_plan(plan: Plan[T], draft: Draft) -> T:
    draft.discard_edits()
    result = await plan(draft)
    if (count := sum(len(edit.uses) for edit in draft.edits.values())) > MAX_LINKS:
        raise Invalid.at(
            "body",
            f"What this changes refers to other documents {count:,} times, and the most is "
            f"{MAX_LINKS:,}. Save it in parts.",
        )
    return result


async def _rerun_under_lock(plan: Plan[T], draft: Draft, store: Store) -> T:
    """Rerunning outside the lock would let a stream of small edits starve a large one."""
    deadline = time.monotonic() + REDO_UNDER_LOCK_SECONDS

    @asynccontextmanager
    async def until_the_deadline() -> AsyncIterator[None]:
        if time.monotonic() > deadline:
            raise _Outdated
        await asyncio.sleep(0)
        yield

    with draft.under_lock(store, until_the_deadline):
        return await _run_plan(plan, draft)


def _to_clear(draft: Draft) -> dict[str, str]:
    """The names, by id, of the pipelines that it deletes without `force`."""
    deleted = draft.deleted(PIPELINES)
    return {each.id: each.name for each in deleted if not draft.edits[each.kind, each.name].forced}


async def _store(draft: Draft, store: Store, clearance: Clearance) -> None:
    if not await clearance.use(store, _to_clear(draft)):
        raise _Outdated
    users = [user.name for user in draft.deleted(USERS)]
    await tokens.revoke_all(store, users)
    await identities.remove_all(store, users)
    await pins.remove_all(store, users=users, sources=[s.name for s in draft.deleted(SOURCES)])
    await hidden_fields.store_links(store, draft)
    await store.write(draft.caller, list(draft.edits.values()))
    groups = {*draft.updated(GROUPS), *(group.name for group in draft.deleted(GROUPS))}
    await identities.leave_groups(store, draft.caller, groups)
