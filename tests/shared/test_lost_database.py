"""PostgreSQL ends a connection of Headrace's in the middle of a transaction."""

import asyncio

import pytest
import sqlalchemy as sa

from headrace_catalog.store.tables import MIGRATIONS
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.settings import Settings
from headrace_shared.state.database import open_database
from tests.support.headrace import SERVICE_KEY

LOOP_TURNS = range(4)


@pytest.fixture
async def database(postgres):
    settings = Settings(service_key=SERVICE_KEY, database_url=postgres.create_database().url)
    async with open_database("catalog", settings, MIGRATIONS) as opened:
        yield opened


async def cut(connection, postgres, loop_turns):
    """The turns decide how much of the server's farewell asyncpg has read afterwards."""
    backend = await connection.scalar(sa.select(sa.func.pg_backend_pid()))
    assert postgres.execute("select pg_terminate_backend($1, 60000)", backend) == [(True,)]
    for _ in range(loop_turns):
        await asyncio.sleep(0)


async def test_a_read_that_has_its_answer_stands(database, postgres):
    for loop_turns in LOOP_TURNS:
        async with database.read() as connection:
            await cut(connection, postgres, loop_turns)
        assert connection.closed


async def test_a_further_statement_or_a_commit_is_unavailable(database, postgres):
    for loop_turns in LOOP_TURNS:
        with pytest.raises(Unavailable):
            async with database.read() as connection:
                await cut(connection, postgres, loop_turns)
                await connection.execute(sa.select(1))
        with pytest.raises(Unavailable):
            async with database.write() as connection:
                await cut(connection, postgres, loop_turns)

    async with database.read() as connection:
        assert await connection.scalar(sa.select(1)) == 1
