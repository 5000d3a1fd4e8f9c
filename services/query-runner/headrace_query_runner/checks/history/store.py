"""The stored tracks of checks, each with the fingerprints of its differences."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_query_runner.checks.history.differences import Differences, Entries, entry_type
from headrace_query_runner.checks.history.fingerprints import FINGERPRINT_END
from headrace_query_runner.checks.history.tracks import Basis, Track
from headrace_query_runner.checks.history.written_keys import KeyColumn
from headrace_query_runner.state.tables import acceptances, fingerprints, track_runs, tracks
from headrace_shared.core.settings import MB
from headrace_shared.state.database import Database

# A track is stored in parts, by key, so that a run writes only those that it changed.
PARTS = 64
MAX_BYTES_PER_CHECK = 512 * MB

_KEYS_PER_PART = FINGERPRINT_END // PARTS
_track, _part, _run = tracks.c, fingerprints.c, track_runs.c


@dataclass(frozen=True)
class StoredTrack:
    known: Differences
    version: str | None = None
    """Changes with each write. None if the track has had no run."""
    as_of: datetime | None = None


@dataclass(frozen=True)
class ShownRun:
    """What it takes to accept a difference that a run showed."""

    id: str
    track_id: str
    as_of: datetime
    connection_ids: Set[str]
    key_columns: Sequence[KeyColumn]


def differences_in(
    blobs: Sequence[bytes], basis: Basis, cutoff: int = FINGERPRINT_END
) -> Differences:
    """The blobs must be in the order of their keys."""
    entries = np.frombuffer(b"".join(blobs), entry_type(basis.sources))
    return Differences(entries, basis.keys_repeat, cutoff)


class TrackStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self, id: str, basis: Basis, only_key: int | None = None) -> StoredTrack:
        """With `only_key`, it loads just the part that would have that key."""
        parts = sa.select(_part.entries).where(_part.track_id == id).order_by(_part.part)
        if only_key is not None:
            parts = parts.where(_part.part == only_key // _KEYS_PER_PART)
        async with self._database.read() as connection:
            row = (await connection.execute(tracks.select().where(_track.id == id))).first()
            blobs = list(await connection.scalars(parts))
        if row is None:
            return StoredTrack(differences_in([], basis))
        return StoredTrack(differences_in(blobs, basis, row.cutoff), row.version, row.as_of)

    async def find_run(self, basis: Basis, run_id: str | None) -> ShownRun | None:
        """Without an id, the check's latest."""
        query = sa.select(track_runs).join(tracks)
        query = query.where(_track.check_id == basis.check_id, _track.basis == basis.id)
        query = query.where(_run.as_of == _track.as_of if run_id is None else _run.run_id == run_id)
        async with self._database.read() as connection:
            newest = query.order_by(_run.as_of.desc(), _run.run_id.desc()).limit(1)
            if not (row := (await connection.execute(newest)).first()):
                return None
        connection_ids = set(row.connection_ids.split(","))
        return ShownRun(row.run_id, row.track_id, row.as_of, connection_ids, row.key_columns)

    async def has_other_basis(self, basis: Basis) -> bool:
        others = sa.exists().where(_track.check_id == basis.check_id, _track.basis != basis.id)
        async with self._database.read() as connection:
            return bool(await connection.scalar(sa.select(others)))

    async def save(
        self,
        track: Track,
        stored: StoredTrack,
        known: Differences,
        run: ShownRun,
        still_accepted: Mapping[str, Entries],
        *,
        is_scheduled: bool,
    ) -> bool:
        """Returns False, and changes nothing, if another run has been saved since `stored`.

        `still_accepted` has what is left of each acceptance that changes. One with nothing ends.
        """
        changed = await asyncio.to_thread(_changed_parts, stored.known, known)
        fields: dict[str, object] = {
            "version": secrets.token_hex(8),
            "as_of": max(run.as_of, stored.as_of or run.as_of),
            "cutoff": known.cutoff,
            "size_bytes": known.entries.nbytes,
        }
        if is_scheduled:
            fields["scheduled_at"] = run.as_of
        async with self._database.write() as connection:
            if not await self._claim(connection, track, stored.version, fields):
                return False
            of_track = _part.track_id == track.id
            await connection.execute(fingerprints.delete().where(of_track, _part.part.in_(changed)))
            if parts := [{"part": part, "entries": blob} for part, blob in changed.items() if blob]:
                await connection.execute(fingerprints.insert().values(track_id=track.id), parts)
            await connection.execute(
                track_runs.insert().values(
                    run_id=run.id,
                    track_id=track.id,
                    as_of=run.as_of,
                    connection_ids=",".join(sorted(run.connection_ids)),
                    key_columns=run.key_columns,
                )
            )
            await _narrow_acceptances(connection, still_accepted)
            outdated = (_track.basis != track.basis.id) & (_track.as_of < run.as_of)
            of_check = _track.check_id == track.basis.check_id
            await connection.execute(tracks.delete().where(of_check, outdated))
        return True

    async def _claim(
        self,
        connection: AsyncConnection,
        track: Track,
        version: str | None,
        fields: Mapping[str, object],
    ) -> bool:
        change: sa.Executable
        if version is None:
            ids = {"id": track.id, "check_id": track.basis.check_id, "basis": track.basis.id}
            change = self._database.insert(tracks).values(**ids, **fields).on_conflict_do_nothing()
        else:
            unchanged = (_track.id == track.id) & (_track.version == version)
            change = tracks.update().where(unchanged).values(**fields)
        return (await connection.execute(change)).rowcount == 1

    async def check_ids(self) -> set[str]:
        async with self._database.read() as connection:
            return set(await connection.scalars(sa.select(_track.check_id).distinct()))

    async def delete_check(self, check_id: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(tracks.delete().where(_track.check_id == check_id))

    async def purge(self, unused_since: datetime) -> None:
        """Keeps a check's latest track, its latest scheduled one, and any with an acceptance."""
        by_check, newest = _track.check_id, _track.as_of.desc()
        so_far = sa.func.sum(_track.size_bytes).over(partition_by=by_check, order_by=newest)
        ranked = sa.select(
            _track.id,
            _track.as_of,
            _track.scheduled_at,
            sa.func.max(_track.as_of).over(partition_by=by_check).label("latest"),
            sa.func.max(_track.scheduled_at).over(partition_by=by_check).label("latest_scheduled"),
            so_far.label("bytes_so_far"),
        ).subquery()
        unused = sa.select(ranked.c.id).where(
            (ranked.c.as_of < unused_since) | (ranked.c.bytes_so_far > MAX_BYTES_PER_CHECK),
            ranked.c.as_of < ranked.c.latest,
            ranked.c.scheduled_at.is_(None) | (ranked.c.scheduled_at < ranked.c.latest_scheduled),
            ranked.c.id.not_in(sa.select(acceptances.c.track_id)),
        )
        latest = sa.select(_track.as_of).where(_track.id == _run.track_id).scalar_subquery()
        async with self._database.write() as connection:
            await connection.execute(tracks.delete().where(_track.id.in_(unused)))
            old = (_run.as_of < unused_since) & (_run.as_of < latest)
            await connection.execute(track_runs.delete().where(old))


async def _narrow_acceptances(connection: AsyncConnection, left: Mapping[str, Entries]) -> None:
    ended = [id for id, entries in left.items() if not len(entries)]
    await connection.execute(acceptances.delete().where(acceptances.c.id.in_(ended)))
    for id in left.keys() - ended:
        change = acceptances.update().values(entries=left[id].tobytes())
        await connection.execute(change.where(acceptances.c.id == id))


def _changed_parts(before: Differences, after: Differences) -> dict[int, bytes]:
    pairs = enumerate(zip(_parts(before), _parts(after), strict=True))
    return {part: new.tobytes() for part, (old, new) in pairs if old.tobytes() != new.tobytes()}


def _parts(differences: Differences) -> list[np.typing.NDArray[np.void]]:
    firsts = np.arange(1, PARTS) * _KEYS_PER_PART
    return np.split(differences.entries, np.searchsorted(differences.entries["key"], firsts))
