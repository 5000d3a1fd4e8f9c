"""A service is not ready while it cannot write its state."""

import asyncio
import re

import psutil
import pytest

from headrace_catalog.store.tables import MIGRATIONS
from headrace_shared.core.settings import Settings
from headrace_shared.state.database import open_database
from tests.support.api import refused
from tests.support.headrace import SERVICE_KEY, Headrace
from tests.support.waiting import eventually

STATEFUL = {"catalog", "query-runner", "stream-window", "ingest-writer"}


def down(suite):
    services = suite.anonymous.get("/readyz").json()["services"]
    return {service for service, state in services.items() if state != "ready"}


def writable_in_metrics(suite):
    texts = {service: suite.admin.get(f"/metrics/{service}").text for service in STATEFUL}
    return {re.search(r"\nheadrace_database_writable (\d)", text)[1] for text in texts.values()}


@pytest.mark.slow
def test_a_disk_that_takes_no_more_fails_readiness_until_it_does():
    with Headrace() as suite:
        children = [suite.child(service) for service in STATEFUL]
        for child in children:
            child.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
        eventually(lambda: down(suite) == STATEFUL)
        assert suite.anonymous.get("/healthz").is_success
        for child in children:
            child.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        eventually(lambda: not down(suite))


def test_a_database_that_has_become_read_only_fails_readiness_but_not_reads(postgres):
    database = postgres.create_database()

    def set_read_only(value):
        postgres.execute(
            f"alter database {database.name} set default_transaction_read_only = {value}"
        )
        postgres.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity where datname = $1",
            database.name,
        )

    with Headrace(DATABASE_URL=database.url) as suite:
        set_read_only("on")
        eventually(lambda: down(suite) == STATEFUL)
        problem = refused(suite.admin.put("/v1/groups/late", json={}), 503)
        assert problem["code"] == "database_unavailable"
        assert suite.admin.read("groups")["items"] == []
        assert writable_in_metrics(suite) == {"0"}
        set_read_only("off")
        eventually(lambda: not down(suite))
        eventually(lambda: writable_in_metrics(suite) == {"1"})


async def test_probes_that_come_together_share_one_write(tmp_path, monkeypatch):
    """Anybody may ask, and each write would stand in the queue before the service's own."""
    settings = Settings(service_key=SERVICE_KEY, data_dir=tmp_path)
    monkeypatch.setattr("headrace_shared.state.database.PROBE_WITHIN_SECONDS", 60)
    async with open_database("catalog", settings, MIGRATIONS) as database:
        write, writes = database.write, []
        monkeypatch.setattr(database, "write", lambda: writes.append(1) or write())

        await asyncio.gather(*(database.require_writable() for _ in range(50)))
        assert len(writes) == 1

        await database.require_writable()
        assert len(writes) == 2
