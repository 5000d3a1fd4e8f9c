"""A run's record held its connection's headers in clear."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from headrace_shared.state.purging import purge_old_rows

revision = "0003"
down_revision = "0002"

RUNS_AT_A_TIME = 200
SHORTEST_HIDDEN = 6

runs = sa.table("query_runner_runs", sa.column("id", sa.Text), sa.column("record", sa.Text))


def upgrade() -> None:
    database, last_id = op.get_bind(), ""
    query = runs.select().where(runs.c.record.contains('"headers":{"')).order_by(runs.c.id)
    while page := database.execute(query.where(runs.c.id > last_id).limit(RUNS_AT_A_TIME)).all():
        for run_id, text in page:
            if _hide_headers(record := json.loads(text)):
                hidden = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
                database.execute(runs.update().where(runs.c.id == run_id).values(record=hidden))
        last_id = page[-1].id
    purge_old_rows("query_runner_runs", "record", "text")


def _hide_headers(record: dict[str, Any]) -> bool:
    """Also where a server's error repeated one. False if it has none."""
    connection = (record.get("request") or {}).get("connection") or {}
    headers = connection.pop("headers", {})
    errors = [each["error"] for each in (record, *record["hosts"]) if each["error"]]
    for name, value in headers.items():
        connection[f"headers.{name}"] = "***"
        for text in (value.strip(), value.strip().rpartition(" ")[2]):
            for error in errors if len(text) >= SHORTEST_HIDDEN else ():
                error["detail"] = error["detail"].replace(text, "***")
    return bool(headers)
