"""Headrace's state as releases left it, on SQLite and on PostgreSQL, kept as SQL.

To add this release's: python -m tests.upgrades.recording. Never change an earlier one.
"""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from headrace_ingest_writer.sinks.tidepool.sink import TidepoolSink
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.pipelines import TidepoolOutput
from tests.support.furnishing import CSV

RELEASES = Path(__file__).with_name("releases")
POSTGRES_DUMP = "postgresql.sql"
NAME, TOPIC, POLLED, UNANSWERED = "kept", "kept-orders", "kept-polled", "kept-unanswered"
SETTINGS = {"SECRET_KEY": "secret-key-of-the-stored-folders", "RUN_RETENTION_DAYS": 36_500}
TIDEPOOL_TOKEN = "tidepool-token-of-the-stored-folders"
HEADER_SECRET, WEBHOOK_SECRET = "header-of-the-stored-folders", "webhook-of-the-stored-folders"
DELIVERED = [{"n": 10}, {"n": 11}]
HELD = [{"n": 2}, {"n": 3}]
IN_THE_OUTBOX = [{"n": 30}]
POLLED_CSV = b"n\n20\n21\n21\n"


def unpack(release, data_dir, kafka, tidepool, postgres_database=None):
    """Its notes. Only the servers' addresses and ids change, and times that would have expired."""
    notes = json.loads((release / "notes.json").read_text())
    (data_dir / "files" / NAME).mkdir(parents=True)
    (data_dir / "files" / NAME / "sales.csv").write_bytes(CSV)
    (data_dir / "files" / NAME / "polled.csv").write_bytes(POLLED_CSV)
    addresses = {
        notes["broker"]: kafka.bootstrap_servers,
        notes["topic_id"]: kafka.topic_id(TOPIC),
        notes["tidepool"]: tidepool.url,
        _credential(notes["tidepool"]): _credential(tidepool.url),
    }

    def readdressed(text):
        for old, new in addresses.items():
            text = text.replace(old, new)
        return text

    minutes = int(time.time() // 60) - notes["minute"] - 5
    refreshing = {
        "stream-window": f"update stream_window_rollup_parts set minute = minute + {minutes};",
        "ingest-writer": "update ingest_writer_receipts set received_at = current_timestamp; "
        "update ingest_writer_batches set sent_at = current_timestamp where sent_at is not null;",
    }
    for dump in release.glob("*.sql"):
        script = readdressed(dump.read_text())
        if dump.name == POSTGRES_DUMP:
            postgres_database.execute(script)
            postgres_database.execute("".join(refreshing.values()))
        else:
            with closing(sqlite3.connect(data_dir / f"{dump.stem}.db")) as file:
                file.executescript(script + refreshing.get(dump.stem, ""))
    return json.loads(readdressed(json.dumps(notes)))


def _credential(url):
    connection = TidepoolConnection(type="tidepool", url=url, token=TIDEPOOL_TOKEN, allow_http=True)
    output = TidepoolOutput(type="tidepool", connection="out", table="orders")
    return TidepoolSink(output, connection).credential
