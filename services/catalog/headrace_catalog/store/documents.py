"""Documents and their links in the database, inside one transaction."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal, get_args

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_catalog.store.kinds import (
    FOLLOWED,
    FOLLOWED_PATHS,
    KINDS_BY_PATH,
    LOCATIONS,
    USERS,
    Kind,
)
from headrace_catalog.store.tables import audit, deletions, documents, links, revision
from headrace_shared.core.identity import Caller
from headrace_shared.core.logs import request_id
from headrace_shared.models.base import unique_version
from headrace_shared.state.database import Database

MAX_NAMES_PER_QUERY = 500
# A link to the non-admin who saved a document. It is not a use, so that user can still be deleted.
AUTHOR = "author"

Key = tuple[str, str]
"""A kind's path, and a name."""
# A link from a document whose members take their connections from locations.
ANY_LOCATION: Key = LOCATIONS.path, "*"
Action = Literal["create", "update", "delete"]


@dataclass(frozen=True)
class StoredDocument:
    kind: str
    name: str
    id: str
    version: int
    body: dict[str, Any]
    secrets: dict[str, str]

    @property
    def unique_version(self) -> str:
        return unique_version(self.id, self.version)

    @property
    def etag(self) -> str:
        return f'"{self.unique_version}"'

    @property
    def is_from_sign_on(self) -> bool:
        """Whether it is a user whom single sign-on created, and so in nobody's definitions."""
        return self.kind == USERS.path and "identity" in self.body


@dataclass(frozen=True)
class Edit:
    action: Action
    stored: StoredDocument
    uses: Collection[Key] = ()
    fields: Sequence[str] = ()
    """The fields that an update changes."""
    ends_work: bool = False
    """Whether the service that runs this document must delete its state."""
    forced: bool = False

    @property
    def key(self) -> Key:
        return self.stored.kind, self.stored.name


class Store:
    def __init__(self, connection: AsyncConnection) -> None:
        self.connection = connection

    async def revision(self) -> int:
        return int((await self.connection.execute(sa.select(revision.c.revision))).scalar_one())

    async def get(self, kind: Kind, name: str) -> StoredDocument | None:
        return next(iter(await self.find(kind, documents.c.name == name)), None)

    async def named(self, kind: Kind, names: Collection[str]) -> dict[str, StoredDocument]:
        return {
            stored.name: stored
            for chunk in in_chunks(names)
            for stored in await self.find(kind, documents.c.name.in_(chunk))
        }

    async def author_of(self, kind: Kind, name: str) -> str | None:
        """Who last saved it, unless an admin did."""
        query = sa.select(links.c.target_name).where(
            links.c.kind == kind.path, links.c.name == name, links.c.target_kind == AUTHOR
        )
        author: str | None = await self.connection.scalar(query)
        return author

    async def created_at(self, kind: Kind, name: str) -> datetime | None:
        """When the document that has this name now was created, according to the audit log."""
        query = sa.select(audit.c.at).where(
            audit.c.action == "create", audit.c.kind == kind.path, audit.c.name == name
        )
        newest = query.order_by(audit.c.revision.desc()).limit(1)
        at: datetime | None = await self.connection.scalar(newest)
        return at

    async def creation_times(self, kind: Kind) -> dict[str, datetime]:
        """`created_at` for every name."""
        query = sa.select(audit.c.name, sa.func.max(audit.c.at)).group_by(audit.c.name)
        query = query.where(audit.c.action == "create", audit.c.kind == kind.path)
        return dict((await self.connection.execute(query)).tuples().all())

    async def find(
        self, kind: Kind, *conditions: sa.ColumnElement[bool], limit: int | None = None
    ) -> list[StoredDocument]:
        """In order of name."""
        query = documents.select().where(documents.c.kind == kind.path, *conditions)
        rows = await self.connection.execute(query.order_by(documents.c.name).limit(limit))
        return [StoredDocument(**row) for row in rows.mappings()]

    async def sizes(self, kind: Kind, *conditions: sa.ColumnElement[bool], limit: int) -> list[int]:
        """The length of each body that `find` would load."""
        query = sa.select(sa.func.length(sa.cast(documents.c.body, sa.Text)))
        query = query.where(documents.c.kind == kind.path, *conditions).order_by(documents.c.name)
        return list(await self.connection.scalars(query.limit(limit)))

    async def names(self, kind: Kind) -> list[str]:
        query = sa.select(documents.c.name).where(documents.c.kind == kind.path)
        return list(await self.connection.scalars(query.order_by(documents.c.name)))

    async def names_by_id(self, kind: Kind) -> dict[str, str]:
        query = sa.select(documents.c.id, documents.c.name).where(documents.c.kind == kind.path)
        return {row.id: row.name for row in await self.connection.execute(query)}

    async def dependents_of(
        self, kind: Kind, names: Collection[str]
    ) -> defaultdict[str, list[Key]]:
        """For each name, the documents that use it, in order."""
        query = sa.select(links.c.target_name, links.c.kind, links.c.name)
        query = query.where(links.c.target_kind == kind.path).order_by(links.c.kind, links.c.name)
        return await self._links(query, links.c.target_name, names)

    async def dependencies_of(
        self, kind: Kind, names: Collection[str]
    ) -> defaultdict[str, list[Key]]:
        """For each name, the documents that it uses."""
        query = sa.select(links.c.name, links.c.target_kind, links.c.target_name)
        return await self._links(query.where(links.c.kind == kind.path), links.c.name, names)

    async def all_dependents(self, keys: Iterable[Key]) -> dict[Key, Key]:
        """What uses `keys`, directly or through the library, each with one key that it uses."""
        found: dict[Key, Key] = {}
        level = {key: key for key in keys}
        while level:
            above: dict[Key, Key] = {}
            for path in {path for path, _ in level}:
                names = [name for its_path, name in level if its_path == path]
                for name, users in (await self.dependents_of(KINDS_BY_PATH[path], names)).items():
                    above |= {user: level[path, name] for user in users if user not in found}
            found |= above
            level = {key: origin for key, origin in above.items() if key[0] in FOLLOWED_PATHS}
        return found

    async def all_dependencies(self, kind: Kind, names: Collection[str]) -> dict[Key, list[Key]]:
        """What each name uses, and the same for all that those follow in the library."""
        found: dict[Key, list[Key]] = {}
        level = {kind: set(names)}
        while any(level.values()):
            targets = set[Key]()
            for each, its_names in level.items():
                uses = await self.dependencies_of(each, its_names)
                found |= {(each.path, name): uses[name] for name in its_names}
                targets.update(*uses.values())
            unread = targets - found.keys()
            level = {
                each: {name for path, name in unread if path == each.path} for each in FOLLOWED
            }
        return found

    async def using_locations(self) -> list[StoredDocument]:
        """The documents that link to `ANY_LOCATION`."""
        query = documents.select().join(
            links, (links.c.kind == documents.c.kind) & (links.c.name == documents.c.name)
        )
        path, name = ANY_LOCATION
        query = query.where(links.c.target_kind == path, links.c.target_name == name)
        return [StoredDocument(**row) for row in (await self.connection.execute(query)).mappings()]

    async def edited_since(self, number: int) -> set[Key]:
        query = sa.select(audit.c.kind, audit.c.name).where(
            audit.c.revision > number, audit.c.action.in_((*get_args(Action), "rotate"))
        )
        return {(kind, name) for kind, name in await self.connection.execute(query)}

    async def write(self, caller: Caller, edits: Sequence[Edit]) -> None:
        """Uses a few statements however many edits there are, as the write lock is held."""
        replaced = defaultdict(list)
        for edit in edits:
            if edit.action != "create":
                replaced[edit.stored.kind].append(edit.stored.name)
        for kind, names in replaced.items():
            for chunk in in_chunks(names):
                for table in (documents, links):
                    await self.connection.execute(
                        table.delete().where(table.c.kind == kind, table.c.name.in_(chunk))
                    )
        await self._insert(documents, [vars(e.stored) for e in edits if e.action != "delete"])
        await self._insert(
            links,
            [
                {"kind": e.stored.kind, "name": e.stored.name, "target_kind": to, "target_name": at}
                for e in edits
                for to, at in e.uses
            ],
        )
        numbers = await self._record_all(caller, [(e.action, *e.key, e.fields) for e in edits])
        await self._insert(
            deletions,
            [
                {
                    "revision": n,
                    "kind": e.stored.kind,
                    "document_id": e.stored.id,
                    "forced": e.forced,
                }
                for n, e in zip(numbers, edits, strict=True)
                if e.ends_work
            ],
        )

    async def replace_secrets(self, by_document: Mapping[Key, dict[str, str]]) -> None:
        update = documents.update().where(
            documents.c.kind == sa.bindparam("of_kind"), documents.c.name == sa.bindparam("named")
        )
        rows = [
            {"of_kind": kind, "named": name, "secrets": secrets}
            for (kind, name), secrets in by_document.items()
        ]
        if rows:
            await self.connection.execute(update, rows)

    async def record(
        self, caller: Caller, action: str, kind: str, name: str, fields: Sequence[str] = ()
    ) -> None:
        """Adds to the audit log a change that is not an edit of a document."""
        await self._record_all(caller, [(action, kind, name, fields)])

    async def _record_all(
        self, caller: Caller, entries: Sequence[tuple[str, str, str, Sequence[str]]]
    ) -> range:
        """Every change ends here, and raises the revision. Returns the entries' numbers."""
        if not entries:
            return range(0)
        raised = revision.update().values(revision=revision.c.revision + len(entries))
        last = (await self.connection.execute(raised.returning(revision.c.revision))).scalar_one()
        numbers = range(last - len(entries) + 1, last + 1)
        common = {"at": datetime.now(UTC), "user_name": caller.user, "request_id": request_id.get()}
        rows = [
            {"revision": n, "action": action, "kind": kind, "name": name, "fields": list(fields)}
            | common
            for n, (action, kind, name, fields) in zip(numbers, entries, strict=True)
        ]
        await self._insert(audit, rows)
        return numbers

    async def _insert(self, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            await self.connection.execute(table.insert(), rows)

    async def _links(
        self, query: "sa.Select[str, str, str]", column: sa.Column[str], names: Collection[str]
    ) -> defaultdict[str, list[Key]]:
        found = defaultdict(list)
        for chunk in in_chunks(names):
            for name, kind, other in await self.connection.execute(query.where(column.in_(chunk))):
                found[name].append((kind, other))
        return found


def in_chunks(names: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(names)
    while chunk := list(islice(remaining, MAX_NAMES_PER_QUERY)):
        yield chunk


@asynccontextmanager
async def reading(database: Database) -> AsyncIterator[Store]:
    async with database.read() as connection:
        yield Store(connection)


@asynccontextmanager
async def changing(database: Database) -> AsyncIterator[Store]:
    """One change at a time across all replicas, so that what it has checked stays true."""
    async with database.write() as connection:
        await connection.execute(revision.select().with_for_update())
        yield Store(connection)
