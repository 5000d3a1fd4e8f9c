"""Values keep their meaning from either database to either."""

from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise

import msgspec
import pytest
import sqlalchemy as sa
from pydantic import SecretStr

from headrace_cli.commands.backups.storage import settings_for
from headrace_shared.state.copying import read_rows, reflected, write_rows
from headrace_shared.state.database import UtcDateTime, engine_for
from tests.backups.test_commands import FIRST_FORMAT, back_up, is_refused, left_in, restore

TABLE = sa.Table(
    "catalog_later",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("big", sa.BigInteger),
    sa.Column("real", sa.Double),
    sa.Column("flag", sa.Boolean),
    sa.Column("words", sa.Text),
    sa.Column("bytes", sa.LargeBinary),
    sa.Column("at", UtcDateTime),
    sa.Column("body", sa.JSON),
    sa.Column("optional", sa.JSON(none_as_null=True)),
)
IN_NEPAL = datetime(2026, 3, 1, 0, 0, 0, 999_999, timezone(timedelta(hours=5, minutes=45)))
BODY = {"z": "a\0b", "a": [2**70, 0.1, "\U0001f30a", None]}
ROWS = [
    (1, 2**63 - 1, 0.1, True, "\U0001f30a'\\\n", bytes(range(256)), IN_NEPAL, BODY, "007"),
    (2, -(2**63), -1e300, False, "", b"", datetime(1969, 1, 1, tzinfo=UTC), 5, []),
    (70, None, None, None, None, None, None, None, None),
]


async def copy(source, target):
    def read(connection):
        (table,) = reflected(connection, [TABLE.name])
        return [msgspec.msgpack.encode(chunk) for chunk in read_rows(connection, table)]

    def write(connection, chunks):
        TABLE.create(connection)
        (table,) = reflected(connection, [TABLE.name])
        return write_rows(connection, table, TABLE.c.keys(), map(msgspec.msgpack.decode, chunks))

    async with source.connect() as reading, target.begin() as writing:
        return await writing.run_sync(write, await reading.run_sync(read))


async def test_values_survive_and_sequences_go_on(postgres, tmp_path):
    urls = None, postgres.create_database().url, postgres.create_database().url, None
    engines = []
    for number, url in enumerate(urls):
        secret = url and SecretStr(url)
        settings = settings_for(tmp_path / str(number)).model_copy(update={"database_url": secret})
        engines.append(engine_for("catalog", settings, ()))
    async with engines[0].begin() as connection:
        await connection.run_sync(TABLE.create)
        rows = [dict(zip(TABLE.c.keys(), row, strict=True)) for row in ROWS]
        await connection.execute(TABLE.insert(), rows)
        await connection.execute(TABLE.insert().values(id=71, words="a\0b"))

    for source, target in pairwise(engines):
        changed = await copy(source, target)

        assert changed == ({"catalog_later.words": 1} if source is engines[0] else {})
        async with target.connect() as connection:
            *found, with_nul = (await connection.execute(TABLE.select().order_by("id"))).all()
            assert (found, with_nul.words) == (ROWS, "a\ufffdb")
            assert list(found[0].body) == list(BODY)
            nulls = sa.select(TABLE.c.body.is_(None), TABLE.c.optional.is_(None)).filter_by(id=70)
            assert (await connection.execute(nulls)).one() == (False, True)
            assert await connection.scalar(TABLE.insert().returning(TABLE.c.id)) == 72
            await connection.execute(TABLE.delete().filter_by(id=72))
    for engine in engines:
        await engine.dispose()


def test_a_restore_into_postgresql_is_all_or_nothing(postgres, monkeypatch):
    database = postgres.create_database("create table catalog_of_somebody_else (n int)")
    tables = "select count(*) from pg_tables where schemaname = 'public'"
    monkeypatch.setenv("HEADRACE_DATABASE_URL", database.url)
    assert is_refused(back_up(folder="restored"), "The catalog has no tables")

    with pytest.MonkeyPatch.context() as without_key:
        without_key.delenv("HEADRACE_SECRET_KEY")
        assert is_refused(restore(file=FIRST_FORMAT), "HEADRACE_SECRET_KEY")
    assert (database.execute(tables), left_in("restored")) == ([(1,)], set())

    assert restore(file=FIRST_FORMAT).returncode == 0
    assert is_refused(restore(file=FIRST_FORMAT, folder="second"), "has already used")
    assert is_refused(back_up(folder="second"), "has none of Headrace's files")
    assert back_up(folder="restored").returncode == 0
    monkeypatch.delenv("HEADRACE_DATABASE_URL")
    assert restore(folder="on-sqlite").returncode == 0
