"""What others do between working a change out and storing it, in an order that the test sets."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from headrace_catalog.documents import deletion_requests, editing, editor
from headrace_catalog.documents.applying import ApplyRequest, apply
from headrace_catalog.documents.editor import Editor
from headrace_catalog.store import kinds
from headrace_catalog.store.documents import changing, reading
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import CHECKS, CONNECTIONS, PIPELINES
from headrace_catalog.store.rotation import rotate
from headrace_catalog.store.tables import MIGRATIONS
from headrace_catalog.store.tables import deletion_requests as requests
from headrace_shared.core.errors import Conflict, Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.core.settings import Settings
from headrace_shared.state.database import open_database
from tests.support.waiting import eventually_async

ADMIN, ANALYST = Caller("admin", admin=True), Caller("ann", groups=("team",))
OLD_KEY, NEW_KEY = "o" * 16, "n" * 16
SHOP = {"type": "postgres", "host": "127.0.0.1", "password": "p", "groups": {"team": "query"}}
SOURCES = "library/sources"


class Catalog:
    def __init__(self, database):
        self.database = database
        self.editor = Editor(database)
        self.keyring = Keyring([OLD_KEY])

    async def apply(self, definitions, caller=ADMIN, meanwhile=None, **options):
        """`meanwhile` is awaited once, after the change has been worked out."""
        request, pending = ApplyRequest(definitions=definitions, **options), [meanwhile]

        async def plan(draft):
            applied = await apply(draft, self.keyring, request)
            if pending and (other := pending.pop()):
                await other
            return applied

        return await self.editor.edit(caller, plan, is_large=request.is_large)

    async def get(self, kind, name):
        async with reading(self.database) as store:
            return await store.get(kind, name)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
async def catalog(request, tmp_path):
    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").create_database().url if on_postgres else None
    settings = Settings(service_key="k" * 16, database_url=url, data_dir=tmp_path)
    async with open_database("catalog", settings, MIGRATIONS) as database:
        made = Catalog(database)
        people = {"groups": {"team": {}}, "users": {"ann": {"groups": ["team"]}}}
        await made.apply(people | {"connections": {"shop": SHOP}})
        yield made


def source(query="select 1"):
    return {"connection": "shop", "query": query}


async def test_only_what_rested_on_an_edited_document_is_worked_out_again(catalog, monkeypatch):
    await catalog.apply({SOURCES: {"original": source()}})
    saved, save = [], editing.save

    async def counting_save(draft, keyring, kind, name, *rest):
        saved.append(name)
        return await save(draft, keyring, kind, name, *rest)

    monkeypatch.setattr(editing, "save", counting_save)
    others = {f"s{n}": source() for n in range(50)}
    copy = {"copy": {"sources": {"a": {"copy_of": "library/original"}}}}
    edit = catalog.apply({SOURCES: {"original": source("select 2")}}, ANALYST)
    await catalog.apply({SOURCES: others, "checks": copy}, meanwhile=edit)
    assert saved == [*others, "copy", "original", "copy"]
    assert (await catalog.get(CHECKS, "copy")).body["sources"]["a"]["query"] == "select 2"


@pytest.mark.parametrize("seconds_under_lock", [60, -1])
async def test_a_grant_that_is_taken_away_meanwhile_holds(catalog, monkeypatch, seconds_under_lock):
    monkeypatch.setattr(editor, "REDO_UNDER_LOCK_SECONDS", seconds_under_lock)
    revoke = catalog.apply({"connections": {"shop": SHOP | {"groups": {"team": "view"}}}})
    with pytest.raises(Invalid, match="You have `view`"):
        await catalog.apply({SOURCES: {"mine": source()}}, ANALYST, meanwhile=revoke)


async def test_what_comes_into_use_meanwhile_is_not_pruned(catalog):
    use = catalog.apply({SOURCES: {"new": source()}}, ANALYST)
    with pytest.raises(Conflict, match="in use by the source 'new'"):
        await catalog.apply({"connections": {}}, meanwhile=use, prune=True)


async def test_pruning_passes_over_what_is_deleted_meanwhile(catalog):
    await catalog.apply({SOURCES: {"first": source(), "second": source()}})
    request = ApplyRequest(definitions={SOURCES: {}}, prune=True)

    async def plan(draft):
        if "first" in await draft.stored_names(kinds.SOURCES):
            await catalog.apply({SOURCES: {"second": source()}}, prune=True)
        return await apply(draft, catalog.keyring, request)

    applied = await catalog.editor.edit(ADMIN, plan, is_large=True)
    assert [change.name for change in applied.changes] == ["second"]


async def test_a_revocation_does_not_wait_for_all_of_one_users_token_requests(catalog):
    served = []

    async def change_tokens(caller):
        async with catalog.editor.changing_tokens(caller):
            served.append(caller)

    await asyncio.gather(*map(change_tokens, [ANALYST] * 20 + [ADMIN]))
    assert served.index(ADMIN) == 1


async def test_others_get_more_than_one_step_between_large_documents(catalog):
    """A revocation takes about a hundred steps of the event loop."""
    waiting_steps, documents = 100, 0

    async def other_request():
        for _ in range(waiting_steps):
            await asyncio.sleep(0)

    async def plan(draft):
        nonlocal documents
        other = asyncio.create_task(other_request())
        while not other.done():
            await draft.pause()
            time.sleep(0.05)
            documents += 1

    await catalog.editor.edit(ANALYST, plan, dry_run=True)
    assert documents < waiting_steps / 4


async def test_an_edit_does_not_undo_a_rotation_of_the_key(catalog):
    catalog.keyring = Keyring([NEW_KEY, OLD_KEY])

    async def rotation():
        async with changing(catalog.database) as store:
            await rotate(store, catalog.keyring, ADMIN)

    await catalog.apply({"connections": {"shop": SHOP | {"port": 1}}}, meanwhile=rotation())
    sealed = (await catalog.get(CONNECTIONS, "shop")).secrets["password"]
    assert Keyring([NEW_KEY]).open(sealed) == "p"


async def test_a_deletion_whose_pipeline_was_opened_again_must_ask_again(catalog, monkeypatch):
    """The test stands in for the writer, and the catalog is frozen until its request expires."""
    output = {"type": "tidepool", "connection": "out", "table": "t"}
    await catalog.apply(
        {
            "connections": {"out": {"type": "tidepool", "url": "http://127.0.0.1:9"}},
            "pipelines": {"p": {"input": {"type": "http"}, "output": output}},
        }
    )
    database, pipeline = catalog.database, await catalog.get(PIPELINES, "p")

    async def asked():
        async with reading(database) as store:
            return await deletion_requests.unanswered(store)

    is_frozen, thaws = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def freezing_once_cleared(*arguments):
        async with deletion_requests.cleared_for_deletion(*arguments) as clearance:
            is_frozen.set()
            await thaws.wait()
            yield clearance

    monkeypatch.setattr(editor, "cleared_for_deletion", freezing_once_cleared)
    pruning = asyncio.create_task(catalog.apply({"pipelines": {}}, prune=True))
    (first,) = await eventually_async(asked)
    await deletion_requests.answer(database, first.id, {})
    await is_frozen.wait()
    assert await deletion_requests.spared_by(database, first.id) == []
    async with database.write() as connection:
        long_ago = datetime.now(UTC) - timedelta(hours=1)
        await connection.execute(requests.update().values(expires_at=long_ago))
    assert await deletion_requests.spared_by(database, first.id) == [pipeline.id]

    thaws.set()
    (second,) = await eventually_async(asked)
    assert await catalog.get(PIPELINES, "p")
    await deletion_requests.answer(database, second.id, {})
    await pruning
    assert await deletion_requests.spared_by(database, second.id) == []
    assert await catalog.get(PIPELINES, "p") is None
