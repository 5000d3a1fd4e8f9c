"""A schedule's or a pipeline's "UTC" said only where `today` is, which no zone now says too.

Left as it was, it would move the sessions of their hosts to UTC, and change their answers.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

PARTS = {"checks": "schedule", "pipelines": "input"}


def upgrade() -> None:
    documents = sa.table(
        "catalog_document", sa.column("kind"), sa.column("id"), sa.column("body", sa.JSON)
    )
    database = op.get_bind()
    for row in database.execute(documents.select().where(documents.c.kind.in_(PARTS))).all():
        part = row.body.get(PARTS[row.kind]) or {}
        if part.get("time_zone") == "UTC":
            body = row.body | {PARTS[row.kind]: part | {"time_zone": None}}
            database.execute(documents.update().where(documents.c.id == row.id).values(body=body))
