"""A connection's headers and a check's webhook were stored in clear."""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

from headrace_catalog.store.keyring import Keyring
from headrace_shared.state.purging import purge_old_rows

revision = "0004"
down_revision = "0003"

documents = sa.table(
    "catalog_document",
    sa.column("kind"),
    sa.column("name"),
    sa.column("body", sa.JSON),
    sa.column("secrets", sa.JSON),
)


def upgrade() -> None:
    database = op.get_bind()
    query = documents.select().where(documents.c.kind.in_(["connections", "checks"]))
    for kind, name, body, secrets in database.execute(query).all():
        if clear := _take_webhook(body) if kind == "checks" else _take_headers(body):
            keyring = Keyring(context.config.attributes["settings"].secret_keys())
            secrets |= {path: keyring.seal(value) for path, value in clear.items()}
        update = documents.update().where(documents.c.kind == kind, documents.c.name == name)
        body["secrets_set"] = sorted(secrets)
        database.execute(update.values(body=body, secrets=secrets))
    purge_old_rows("catalog_document", "body", "json")  # also for those that were deleted earlier


def _take_webhook(check: dict[str, Any]) -> dict[str, str]:
    schedule = check["schedule"] or {}
    return {"schedule.webhook": schedule.pop("webhook")} if schedule.get("webhook") else {}


def _take_headers(connection: dict[str, Any]) -> dict[str, str]:
    """Of two names that differ only in case, the last was the one sent."""
    sent = {name.lower(): (name, value) for name, value in connection.pop("headers", {}).items()}
    return {f"headers.{name}": value for name, value in sent.values()}
