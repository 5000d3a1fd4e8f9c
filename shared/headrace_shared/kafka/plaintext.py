"""Keeps a PLAIN password from brokers off loopback, whoever names them.

aiokafka dials any broker that a cluster announces, and has no option to look at it first.
"""

from dataclasses import dataclass, field
from typing import Any

import aiokafka.client
import aiokafka.conn
from aiokafka.errors import KafkaError

from headrace_shared.models.connections.kafka import KafkaConnection


class PlaintextRefused(KafkaError):  # type: ignore[misc]
    """Its one argument is for a user."""


@dataclass(frozen=True)
class GuardedPassword:
    """Give it as `sasl_plain_password`. Only `create_conn` below turns it into text."""

    connection: KafkaConnection = field(repr=False)


async def create_conn(host: str, port: int, **options: Any) -> Any:
    if isinstance(password := options.get("sasl_plain_password"), GuardedPassword):
        connection = password.connection
        if connection.withholds_credential_from(host):
            refusal = connection.plaintext_refusal()
            raise PlaintextRefused(f"The cluster names a broker on another host. {refusal}.")
        options["sasl_plain_password"] = connection.secrets()["password"]
    return await aiokafka.conn.create_conn(host, port, **options)


aiokafka.client.create_conn = create_conn
