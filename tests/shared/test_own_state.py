"""Migrations and leases, on both databases."""

import asyncio
import importlib
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from headrace_catalog.store.tables import MIGRATIONS
from headrace_shared.core.services import INNER_SERVICES
from headrace_shared.core.settings import DEFAULT_LEASE_SECONDS, Settings
from headrace_shared.state.database import open_database
from headrace_shared.state.leases import LeaseLost, Leases, lease_columns
from headrace_shared.state.replicas import Replicas
from tests.support.headrace import SERVICE_KEY


@pytest.fixture
def on_postgres(postgres):
    return Settings(service_key=SERVICE_KEY, database_url=postgres.create_database().url)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def settings(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("on_postgres")
    return Settings(service_key=SERVICE_KEY, data_dir=tmp_path)


@pytest.mark.parametrize("service", INNER_SERVICES)
async def test_migrations_make_the_tables_that_the_code_expects(service, settings):
    folder = {"catalog": "store", "stream-window": "storage"}.get(service, "state")
    tables = importlib.import_module(f"headrace_{service.replace('-', '_')}.{folder}.tables")

    def differences(connection):
        options = {"version_table": f"{service.replace('-', '_')}_migration"}
        return compare_metadata(
            MigrationContext.configure(connection, opts=options), tables.metadata
        )

    async with (
        open_database(service, settings, tables.MIGRATIONS) as database,
        database.read() as reading,
    ):
        assert await reading.run_sync(differences) == []


async def test_replicas_that_start_together_migrate_once(on_postgres):
    async def start():
        async with (
            open_database("catalog", on_postgres, MIGRATIONS) as database,
            database.read() as reading,
        ):
            return await reading.scalar(sa.text("select count(*) from catalog_revision"))

    assert await asyncio.gather(start(), start(), start()) == [1, 1, 1]


async def test_a_lease_passes_on_at_its_expiry_and_fences_the_old_owner(on_postgres):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    table = sa.Table("lease", sa.MetaData(), *lease_columns())
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(
            open_database("catalog", on_postgres, MIGRATIONS)
        )
        async with database.write() as writing:
            await writing.run_sync(table.create)
        first, second = (Leases(database, table, url, lambda: now) for url in ("first", "second"))

        old = await first.acquire("clicks")
        now += timedelta(seconds=DEFAULT_LEASE_SECONDS - 1)
        assert await first.renew(old)
        now += timedelta(seconds=DEFAULT_LEASE_SECONDS - 1)
        assert await second.acquire("clicks") is None
        assert await second.owner_urls() == {"clicks": "first"}

        now += timedelta(seconds=1)
        new = await second.acquire("clicks")
        assert not await first.renew(old)
        async with database.write() as writing:
            await second.check(writing, new)
            with pytest.raises(LeaseLost):
                await first.check(writing, old)

        await second.release(new)
        assert (await first.acquire("clicks")).epoch == 3


@asynccontextmanager
async def two_replicas(settings, clock):
    table = sa.Table("lease", sa.MetaData(), *lease_columns())
    async with open_database("catalog", settings, MIGRATIONS) as database:
        async with database.write() as writing:
            await writing.run_sync(table.create)
        yield [Replicas(Leases(database, table, url, clock, seconds=40)) for url in ("a", "b")]


async def test_a_replica_is_alive_until_it_leaves_or_its_lease_expires(on_postgres):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    async with two_replicas(on_postgres, lambda: now) as (first, second):
        await first.leases.acquire("clicks")
        async with first.joined():
            assert await second.is_another_alive_at("a")
            assert await first.other_urls() == set()
            assert await second.work_owner_urls() == {"clicks": "a"}
        assert await second.other_urls() == set()

        await first.leases.acquire("replica a")  # and never renewed, as by a killed process
        now += timedelta(seconds=39)
        assert await second.other_urls() == {"a"}
        now += timedelta(seconds=1)
        assert await second.other_urls() == set()


async def test_a_replica_stays_alive_after_an_unexpected_error(tmp_path):
    settings = Settings(service_key=SERVICE_KEY, data_dir=tmp_path)
    table = sa.Table("lease", sa.MetaData(), *lease_columns())
    async with open_database("catalog", settings, MIGRATIONS) as database:
        async with database.write() as writing:
            await writing.run_sync(table.create)
        leases, calls, renewed = Leases(database, table, "a", seconds=0.1), [], asyncio.Event()
        leases.is_shared = True

        async def renew(lease):
            calls.append(lease)
            if len(calls) == 1:
                raise RuntimeError("not an outage")
            renewed.set()
            return True

        leases.renew = renew
        async with Replicas(leases).joined(), asyncio.timeout(10):
            await renewed.wait()


async def test_on_sqlite_joining_writes_nothing(tmp_path):
    settings = Settings(service_key=SERVICE_KEY, data_dir=tmp_path)
    async with open_database("catalog", settings, MIGRATIONS) as database:
        never_created = sa.Table("lease", sa.MetaData(), *lease_columns())
        replicas = Replicas(Leases(database, never_created, "a"))
        async with replicas.joined():
            assert await replicas.other_urls() == set()
