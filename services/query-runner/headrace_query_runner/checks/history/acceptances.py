"""The stored acceptances. Each holds the fingerprints of the difference that was accepted."""

from collections.abc import AsyncIterator, Set
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from headrace_query_runner.checks.history.differences import Differences, Entries
from headrace_query_runner.checks.history.store import ShownRun, differences_in
from headrace_query_runner.checks.history.tracks import Basis, Track
from headrace_query_runner.state.tables import acceptances, tracks
from headrace_shared.core.errors import Conflict
from headrace_shared.models.checks.acceptances import Acceptance
from headrace_shared.state.database import Database

LOADED_AT_A_TIME = 100

_row = acceptances.c
_STORED = sa.select(_row.id, _row.connection_ids, _row.acceptance)


@dataclass(frozen=True)
class InForce:
    differences: Differences
    ids_by_key: dict[int, str]


@dataclass(frozen=True)
class StoredAcceptance:
    id: str
    connection_ids: Set[str]
    """Those of its run, whose rows its key is from."""
    json: bytes


class AcceptanceStore:
    """An acceptance that has ended is never returned, whether or not it has been purged."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def in_force(self, track: Track, now: datetime) -> InForce:
        query = sa.select(_row.id, _row.key_fingerprint, _row.entries)
        query = query.where(_row.track_id == track.id, _lasts_beyond(now))
        async with self._database.read() as connection:
            rows = (await connection.execute(query.order_by(_row.key_fingerprint))).all()
        differences = differences_in([row.entries for row in rows], track.basis)
        return InForce(differences, {row.key_fingerprint: row.id for row in rows})

    async def count_others(self, basis: Basis, run: ShownRun, key: int, now: datetime) -> int:
        """The check's acceptances, but for the one that accepting this key would replace."""
        is_replaced = (_row.track_id == run.track_id) & (_row.key_fingerprint == key)
        query = sa.select(sa.func.count()).where(_of_check(basis, now), ~is_replaced)
        async with self._database.read() as connection:
            return await connection.scalar(query) or 0

    async def newest(
        self, basis: Basis, before_id: str | None, now: datetime
    ) -> AsyncIterator[StoredAcceptance]:
        query = _STORED.where(_of_check(basis, now)).order_by(_row.id.desc())
        while True:
            earlier = _row.id < before_id if before_id else sa.true()
            if not (some := await self._read(query.where(earlier).limit(LOADED_AT_A_TIME))):
                return
            for each in some:
                yield each
            before_id = some[-1].id

    async def get(self, basis: Basis, id: str, now: datetime) -> StoredAcceptance | None:
        found = await self._read(_STORED.where(_of_check(basis, now), _row.id == id))
        return next(iter(found), None)

    async def put(self, acceptance: Acceptance, run: ShownRun, entries: Entries) -> None:
        """Replaces any earlier acceptance of the same key."""
        fields = {
            "id": acceptance.id,
            "entries": entries.tobytes(),
            "until": acceptance.until,
            "connection_ids": ",".join(sorted(run.connection_ids)),
            "acceptance": acceptance.model_dump_json(),
        }
        key = {"track_id": run.track_id, "key_fingerprint": int(entries["key"][0])}
        insert = self._database.insert(acceptances).values(key | fields)
        try:
            async with self._database.write() as connection:
                await connection.execute(
                    insert.on_conflict_do_update(index_elements=list(key), set_=fields)
                )
        except sa.exc.IntegrityError:  # its track has just been deleted
            raise Conflict("The check has changed meanwhile. Run it again.") from None

    async def delete(self, id: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(acceptances.delete().where(_row.id == id))

    async def purge(self, now: datetime) -> None:
        async with self._database.write() as connection:
            await connection.execute(acceptances.delete().where(_row.until <= now))

    async def _read(self, query: sa.Executable) -> list[StoredAcceptance]:
        async with self._database.read() as connection:
            return [
                StoredAcceptance(id, set(connection_ids.split(",")), text.encode())
                for id, connection_ids, text in await connection.execute(query)
            ]


def _of_check(basis: Basis, now: datetime) -> sa.ColumnElement[bool]:
    own = sa.select(tracks.c.id).where(
        tracks.c.check_id == basis.check_id, tracks.c.basis == basis.id
    )
    return _row.track_id.in_(own) & _lasts_beyond(now)


def _lasts_beyond(now: datetime) -> sa.ColumnElement[bool]:
    return _row.until.is_(None) | (_row.until > now)
