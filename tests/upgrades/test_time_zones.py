"""In 0.1.0 every schedule and every pipeline's source was stored with a zone, "UTC" by default."""

import json
import sqlite3
from contextlib import closing

from headrace_catalog.store.tables import MIGRATIONS
from headrace_shared.core.settings import Settings
from headrace_shared.state.database import open_database
from tests.support.headrace import SERVICE_KEY
from tests.upgrades.stored import RELEASES


async def test_a_stored_utc_does_not_come_to_govern_sessions(tmp_path):
    stored = {
        "a": ("checks", {"schedule": {"cron": "@daily", "time_zone": "UTC"}}),
        "b": ("checks", {"schedule": {"cron": "@daily", "time_zone": "Europe/Oslo"}}),
        "c": ("checks", {"schedule": None}),
        "d": ("pipelines", {"input": {"type": "source", "time_zone": "UTC"}, "paused": True}),
    }
    with closing(sqlite3.connect(tmp_path / "catalog.db", isolation_level=None)) as file:
        file.executescript((RELEASES / "0.1.0" / "catalog.sql").read_text())
        rows = [(kind, name, name, json.dumps(body)) for name, (kind, body) in stored.items()]
        file.executemany("insert into catalog_document values (?, ?, ?, 1, ?, '{}')", rows)

    settings = Settings(service_key=SERVICE_KEY, data_dir=tmp_path)
    async with open_database("catalog", settings, MIGRATIONS):
        pass

    with closing(sqlite3.connect(tmp_path / "catalog.db")) as file:
        found = file.execute("select body from catalog_document where length(id) = 1 order by id")
        assert [json.loads(body) for [body] in found] == [
            {"schedule": {"cron": "@daily", "time_zone": None}, "secrets_set": []},
            stored["b"][1] | {"secrets_set": []},
            stored["c"][1] | {"secrets_set": []},
            {"input": {"type": "source", "time_zone": None}, "paused": True},
        ]
