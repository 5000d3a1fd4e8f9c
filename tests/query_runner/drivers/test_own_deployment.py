"""Schemas among replicas, a small pool and a lost key: what needs settings of its own."""

import asyncio

import pytest
from pydantic import SecretStr

from headrace_query_runner.fetch.schemas.cache import SchemaCache
from tests.query_runner.drivers.asking import Asker, error_codes, probe
from tests.query_runner.drivers.test_schemas import names, refresh
from tests.support.api import refused
from tests.support.headrace import Headrace
from tests.support.servers.redis import Redis
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MAX_CONNECTIONS = 8


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def own(postgres, redis):
    with Headrace(
        DATABASE_URL=postgres.create_database().url,
        REDIS_URL=redis.url,
        SCHEMA_REFRESH_SECONDS=0.5,
        MAX_CONNECTIONS=MAX_CONNECTIONS,
    ) as headrace:
        yield headrace


def test_a_thousand_hosts_share_a_few_connections(own, mariadb, name):
    databases = [f"{name}_{n}" for n in range(1000)]
    mariadb.execute(
        "".join(f"create database {database};" for database in databases)
        + f"grant select on *.* to {name} identified by '{mariadb.password}'"
    )
    db = Asker(own, mariadb.create_database().connection(user=name))
    hosts = [{"database": database} for database in databases]
    run = db.answer("select database() as name", collection={"hosts": hosts})
    assert run["rows"] == [[database, database] for database in databases]
    left = f"select count(*) from information_schema.processlist where user = '{name}'"
    eventually(lambda: mariadb.execute(left)[0][0] <= MAX_CONNECTIONS)


def test_a_schema_is_renewed_and_outlives_redis(own, postgres, redis):
    database = postgres.create_database("create table a (x int)")
    db = Asker(own, database.connection())
    assert names(db.api.read(f"schemas/{db.name}")) == ["a"]
    redis.stop()
    try:
        database.execute("create table b (x int)")
        eventually(lambda: names(db.api.read(f"schemas/{db.name}")) == ["a", "b"])
        assert refresh(db.api, db)["error"] is None
    finally:
        redis.start()


def test_replicas_share_one_copy(own, postgres):
    database = postgres.create_database("create table a (x int)")
    db = Asker(own, database.connection())
    db.api.read(f"schemas/{db.name}")
    db.save(password="not-this-one")
    with own.replica("query-runner") as second:
        assert names(second.api.read(f"schemas/{db.name}")) == ["a"]


async def test_only_one_replica_claims_a_renewal(redis, name):
    caches = [SchemaCache(SecretStr(redis.url)) for _ in range(3)]
    claims = await asyncio.gather(*(cache.claim(name, 600) for cache in caches))
    await asyncio.gather(*(cache.close() for cache in caches))
    assert sorted(claims) == [False, False, True]


def test_a_credential_that_no_key_opens_is_named(own, postgres):
    db = Asker(own, postgres.create_database().connection())
    own.restart(SECRET_KEY="another-secret-key-for-tests-only")
    (code,) = error_codes(probe(db.api, db.name))
    assert code == "credential_unreadable"
    assert refused(db.api.get(f"/v1/schemas/{db.name}"), 424)["code"] == code
    db.save()
    assert probe(db.api, db.name)["ok"]
