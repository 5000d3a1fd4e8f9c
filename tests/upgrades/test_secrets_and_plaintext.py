"""0.1.0 stored headers and webhooks in clear, and sent passwords without verified TLS."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from headrace_catalog.settings import CatalogSettings
from headrace_catalog.store import tables as catalog
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.tables import MIGRATIONS
from headrace_query_runner.state import tables as runner
from headrace_shared.state import database as database_module
from headrace_shared.state.database import open_database
from tests.query_runner.checks.receiver import Receiver
from tests.query_runner.drivers.local_api import LocalApi
from tests.support.api import refused, succeeded
from tests.support.command import headrace_command
from tests.support.headrace import ADMIN_TOKEN, SERVICE_KEY, Headrace
from tests.support.waiting import eventually
from tests.upgrades.stored import RELEASES, SETTINGS

RELEASE = RELEASES / "0.1.0"
KEY = "marker-key-in-a-header"
REMOTE = "remote.test"  # never dialled
LOGIN = {"user": "u", "password": "p"}
SERVER = {"host": REMOTE, "tls": "disable", "ca_certificate": None, "allowed_hosts": [], **LOGIN}
PLAIN = {"bootstrap_servers": "localhost:1", "sasl_mechanism": "PLAIN", "tls": False, **LOGIN}
WEB = {"url": f"http://{REMOTE}", "allow_http": False}
CLOUD = {"project": "p", "service_account_key": "k"}
# Each connection, and its `plaintext_use` after the upgrade.
CONNECTIONS = {
    "redis": ({"type": "redis", **SERVER}, "inherited"),
    "redis-open": ({"type": "redis", **SERVER, "password": None}, None),
    "redis-local": ({"type": "redis", **SERVER, "host": "127.0.0.1"}, None),
    "fleet": ({"type": "mysql", **SERVER, "host": "::1", "allowed_hosts": ["*.test"]}, "inherited"),
    "postgres": ({"type": "postgres", **SERVER, "tls": "prefer"}, "inherited"),
    "public-ca": ({"type": "postgres", **SERVER, "tls": "verify-ca"}, "inherited"),
    "verified": ({"type": "postgres", **SERVER, "tls": "verify-full"}, None),
    "trino": ({"type": "trino", **SERVER, "tls": "require"}, "inherited"),
    "mongodb": ({"type": "mongodb", **SERVER, "database": "d"}, None),
    "plain": ({"type": "kafka", **PLAIN}, "inherited"),
    "scram": ({"type": "kafka", **PLAIN, "sasl_mechanism": "SCRAM-SHA-256"}, None),
    "keyed": ({"type": "graphql", **WEB, "headers": {"X-Key": KEY}}, "inherited"),
    "unkeyed": ({"type": "rest", **WEB, "headers": {"Accept": "a/b"}}, None),
    "live": ({"type": "tidepool", **WEB, "token": "t", "allow_http": True}, "allowed"),
    "proxied": ({"type": "bigquery", **CLOUD, "endpoint": WEB["url"]}, "inherited"),
    "direct": ({"type": "bigquery", **CLOUD, "endpoint": None}, None),
}


def document(kind, name, body):
    """A row as 0.1.0 stored it."""
    keyring, body = Keyring([SETTINGS["SECRET_KEY"]]), {"name": name, **body}
    given = {field: body.pop(field, None) for field in ("password", "token", "service_account_key")}
    secrets = {field: keyring.seal(value) for field, value in given.items() if value}
    if kind == "connections":
        body |= {"groups": {}, "secrets_set": sorted(secrets)}
    return {"kind": kind, "name": name, "id": name, "version": 1, "body": body, "secrets": secrets}


def failed_run(run_id):
    """One of 0.1.0's records, as if a server had repeated its connection's header."""
    replies = json.loads((RELEASE / "notes.json").read_text())["replies"]
    reply = next(each for path, each in replies.items() if path.startswith("runs/"))
    with closing(sqlite3.connect(":memory:")) as file:
        file.executescript((RELEASE / "query-runner.sql").read_text())
        query = "select record from query_runner_runs where id = ?"
        record = json.loads(file.execute(query, [reply["id"]]).fetchone()[0])
    error = {"code": "query_failed", "detail": f"The server answered 400: 'bad {KEY}'"}
    record |= {"id": run_id, "status": "failed", "complete": False, "error": error}
    record["hosts"][0]["error"] = error
    record["request"]["connection"] = {"name": "api", "type": "rest", "headers": {"X-Key": KEY}}
    row = dict.fromkeys(("author", "connection_ids", "identity", "replica_url"), "api")
    row |= {"id": run_id, "started_at": datetime.now(UTC), "status": "failed"}
    return row | {"record": json.dumps(record, separators=(",", ":"))}


async def store_as_of_0_1_0(settings, documents, runs):
    """The first row of each is then deleted, which leaves its bytes in the files."""
    upgrade = database_module.command.upgrade
    for service, migrations, revision, table, rows in [
        ("catalog", MIGRATIONS, "0001", catalog.documents, documents),
        ("query-runner", runner.MIGRATIONS, "0002", runner.runs, runs),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                database_module.command,
                "upgrade",
                lambda config, _, to=revision: upgrade(config, to),
            )
            async with (
                open_database(service, settings, migrations, ["secure_delete = off"]) as database,
                database.write() as connection,
            ):
                old = sa.table(table.name, *(sa.column(n, table.c[n].type) for n in rows[0]))
                await connection.execute(old.insert(), rows)
                await connection.execute(old.delete().where(old.c.id == rows[0]["id"]))
                for check in (row["name"] for row in rows[1:] if row.get("kind") == "checks"):
                    link = ("checks", check, "connections", "api")
                    await connection.execute(catalog.links.insert().values(link))


def settings_for(folder, url=None):
    keys = {"admin_token": ADMIN_TOKEN, "secret_key": SETTINGS["SECRET_KEY"]}
    return CatalogSettings(service_key=SERVICE_KEY, data_dir=folder, database_url=url, **keys)


def files_with_secrets(folder):
    return [file for file in folder.iterdir() if file.is_file() and b"marker" in file.read_bytes()]


def postgres_copies(database):
    """Only PostgreSQL can clear the files of its statistics, so there the live rows count."""
    database.execute("checkpoint")
    [[oid]] = database.execute("select oid from pg_database where datname = current_database()")
    [statistics] = database.execute(
        "select pg_relation_filenode(oid)::text, pg_relation_filenode(reltoastrelid)::text "
        "from pg_class where relname = 'pg_statistic'"
    )
    files = files_with_secrets(database.server.folder / "data" / "base" / str(oid))
    sampled = database.execute("select tablename from pg_stats s where s::text like '%marker%'")
    return [file for file in files if file.name not in statistics] + sampled


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_all_goes_on_working_and_no_clear_copy_is_left(kind, request, tmp_path):
    database = request.getfixturevalue(kind).create_database() if kind == "postgres" else None
    url, data_dir = database and database.url, tmp_path / "data"

    def clear_copies():
        return postgres_copies(database) if database else files_with_secrets(data_dir)

    with LocalApi() as api, Receiver() as receiver:
        api.routes["/"] = [{"n": 1}]
        headers = {"x-key": "marker-overridden", "X-Key": KEY, "X.Empty": ""}
        source = {"connection": "api", "query": {}}
        schedule = {"cron": "* * * * * *", "webhook": receiver.url}
        check = {"sources": {"a": source, "b": source}, "compare": {"keys": ["n"]}}
        documents = [
            document("checks", "deleted", check | {"schedule": schedule}),
            document("checks", "same", check | {"schedule": schedule}),
            document("connections", "api", {"type": "rest", "url": api.url, "headers": headers}),
            *(document("connections", name, body) for name, (body, _) in CONNECTIONS.items()),
        ]
        runs = [failed_run(f"f{number:031x}") for number in range(250)]
        await store_as_of_0_1_0(settings_for(data_dir, url), documents, runs)
        if database:
            database.execute("analyze")  # as it would by itself sooner or later
        assert len(clear_copies()) >= 2

        with Headrace(tmp_path, DATABASE_URL=url, **SETTINGS) as suite:
            assert clear_copies() == []
            eventually(lambda: receiver.changes() == [(None, "match")])
            assert api.asked[0].headers.items() >= {"x-key": KEY, "x.empty": ""}.items()
            run = suite.admin.read(f"runs/{runs[-1]['id']}")
            assert run["request"]["connection"]["headers.X-Key"] == "***"
            assert run["error"]["detail"] == "The server answered 400: 'bad ***'"
            assert suite.admin.read("checks/same")["secrets_set"] == ["schedule.webhook"]
            check_plaintext_is_inherited(suite.admin)
            assert "marker" not in suite.logs()


def check_plaintext_is_inherited(admin):
    def uses():
        found = admin.read("connections")["items"]
        return {each["name"]: each.get("plaintext_use") for each in found if each["name"] != "api"}

    expected = {name: use for name, (_, use) in CONNECTIONS.items()}
    assert uses() == expected
    status = headrace_command(admin, "status")
    assert (status.stdout.count("plaintext"), status.returncode) == (
        sum(map(bool, expected.values())),
        0,
    )

    old_file = {name: body for name, (body, _) in CONNECTIONS.items()}
    exported = admin.read("definitions")["definitions"]
    for definitions in ({"connections": old_file}, exported, {"connections": old_file}):
        succeeded(admin.post("/v1/definitions", json={"definitions": definitions}))
        assert uses() == expected

    for edit in ({"host": "other.test"}, {"allow_plaintext": False}):
        refused(admin.put("/v1/connections/redis", json=old_file["redis"] | edit), 422)
        assert not admin.save("connections/fleet", old_file["fleet"] | edit)["allow_plaintext"]
    verified = admin.save("connections/redis", old_file["redis"] | {"tls": "verify-full"})
    assert not verified["allow_plaintext"]


async def test_a_start_that_ends_before_the_purge_leaves_it_to_the_next(tmp_path, monkeypatch):
    async def crash(_engine):
        raise SystemError

    body = {"type": "rest", **WEB, "headers": {"X-Key": KEY * 300}}
    documents = [document("connections", name, body) for name in ("deleted", "api")]
    settings = settings_for(tmp_path)
    await store_as_of_0_1_0(settings, documents, [failed_run("f" * 32)])
    (tmp_path / "query-runner.db").unlink()

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(database_module, "finish_purge", crash)
        async with open_database("catalog", settings, MIGRATIONS, ["secure_delete = off"]):
            pass
    assert files_with_secrets(tmp_path)

    async with open_database("catalog", settings, MIGRATIONS):
        assert files_with_secrets(tmp_path) == []
