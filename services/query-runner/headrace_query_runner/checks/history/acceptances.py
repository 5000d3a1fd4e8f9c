"""Accepted differences: finding the one that a user means, and storing who accepted it."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from headrace_query_runner.checks.history.differences import Differences
from headrace_query_runner.checks.history.store import differences_in
from headrace_query_runner.checks.history.tracks import Track
from headrace_query_runner.state.tables import acceptances
from headrace_shared.state.database import Database

_row = acceptances.c


@dataclass(frozen=True)
class InForce:
    differences: Differences
    ids_by_key: dict[int, str]


class AcceptanceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def in_force(self, track: Track, now: datetime) -> InForce:
        query = sa.select(_row.id, _row.key_fingerprint, _row.entries)
        query = query.where(_row.track_id == track.id, _lasts_beyond(now))
        async with self._database.read() as connection:
            rows = (await connection.execute(query.order_by(_row.key_fingerprint))).all()
        differences = differences_in([row.entries for row in rows], track.basis)
        return InForce(differences, {row.key_fingerprint: row.id for row in rows})


def _lasts_beyond(now: datetime) -> sa.ColumnElement[bool]:
    return _row.until.is_(None) | (_row.until > now)
