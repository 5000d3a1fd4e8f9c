"""Allows plaintext to each stored connection that may have relied on it, so that none breaks.

Only a login shows whether a PostgreSQL or MySQL server asks for the password itself, or which
brokers a Kafka cluster announces. So those that might are included.
"""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

from headrace_shared.models.connections.hosts import host_pattern, is_loopback
from headrace_shared.models.connections.urls import host_of

revision = "0005"
down_revision = "0004"

WITH_HOST = {
    *("postgres", "timescaledb", "greenplum", "yugabytedb", "cockroachdb", "redshift", "vertica"),
    *("mysql", "mariadb", "tidb", "singlestore", "starrocks"),
    *("sqlserver", "db2", "clickhouse", "exasol", "trino", "redis"),
}
WITH_URL = {"rest", "graphql", "opensearch", "elasticsearch", "prometheus", "tidepool"}
SENT_TO_ENDPOINT = {"bigquery": "service_account_key", "athena": "session_token"}
DESCRIPTIVE_HEADER = re.compile(
    r"(?i)headers\.(accept(-.*)?|cache-control|content-type|origin|referer|user-agent|.*-version)"
)

documents = sa.table(
    "catalog_document", sa.column("kind"), sa.column("name"), sa.column("body", sa.JSON)
)


def upgrade() -> None:
    database, is_connection = op.get_bind(), documents.c.kind == "connections"
    for _, name, body in database.execute(documents.select().where(is_connection)).all():
        if body["type"] in {*WITH_HOST, *WITH_URL, *SENT_TO_ENDPOINT, "kafka"}:
            body["allow_plaintext"] = False
            if _relies_on_plaintext(body):
                body["allow_plaintext"] = is_new = not body.get("allow_http")
                body["plaintext_use"] = "inherited" if is_new else "allowed"
            update = documents.update().where(is_connection, documents.c.name == name)
            database.execute(update.values(body=body))


def _relies_on_plaintext(body: dict[str, Any]) -> bool:
    kind, secrets = body["type"], body["secrets_set"]
    if kind in WITH_URL:
        return _leaves_in_clear(body["url"]) and not all(map(DESCRIPTIVE_HEADER.fullmatch, secrets))
    if kind in SENT_TO_ENDPOINT:
        return _leaves_in_clear(body["endpoint"] or "") and SENT_TO_ENDPOINT[kind] in secrets
    if "password" not in secrets:
        return False
    if kind == "kafka":
        return body["sasl_mechanism"] == "PLAIN" and not body["tls"]
    if body["tls"] == "verify-full" or (body["tls"] == "verify-ca" and body["ca_certificate"]):
        return False
    others = map(host_pattern, body["allowed_hosts"])
    return not (is_loopback(body["host"]) and all(each.is_loopback for each in others))


def _leaves_in_clear(url: str) -> bool:
    return url.lower().startswith("http://") and not is_loopback(host_of(url))
