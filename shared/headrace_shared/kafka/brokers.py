"""Reaching Kafka from a connection: safe options for aiokafka, and its errors in users' words.

async with Brokers(connection) as brokers:   # says why, where a consumer only logs and retries
    await brokers.leaders(topic)             # raises KafkaFailure, as for a mistyped topic
consumer = AIOKafkaConsumer(**consumer_options(connection), group_id=...)
with translated(connection):
    await consumer.start()
"""

import asyncio
import functools
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import aiokafka.client
from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.protocol.metadata import MetadataRequest

from headrace_shared.kafka.plaintext import GuardedPassword, PlaintextRefused, create_conn
from headrace_shared.kafka.topic_ids import TopicIdRequest, partitions_in, topic_id_in
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.net.tls import UnusableKey, client_context

METADATA_MAX_AGE_MS = 5000  # how soon a consumer notices a new partition
REQUEST_SECONDS = 10

Address = tuple[str, int]

# Asking about a topic creates it on many brokers, and aiokafka's clients have no option to decline.
aiokafka.client.MetadataRequest = functools.partial(
    MetadataRequest, allow_auto_topic_creation=False
)

_LOGIN_ERRORS = (
    errors.AuthenticationFailedError,
    errors.IllegalSaslStateError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
)
_PERMISSION_ERRORS = (
    errors.ClusterAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
)
_NETWORK_ERRORS = (
    OSError,
    errors.KafkaConnectionError,
    errors.KafkaTimeoutError,
    errors.NodeNotReadyError,
    errors.RequestTimedOutError,
)


class Listing(NamedTuple):
    """What one broker says of a topic."""

    topic_id: str | None
    """None from a broker older than Kafka 2.8."""
    leaders: dict[int, Address | None]
    """Where to read each partition. None while it has no leader."""


class KafkaFailure(Exception):
    """`code` is stable. `detail` names the cause and the cure, and holds no secret or address."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


def client_options(connection: KafkaConnection) -> dict[str, Any]:
    """What any aiokafka client takes, beside the servers. Raises `KafkaFailure`."""
    protocol = "SSL" if connection.tls else "PLAINTEXT"
    options: dict[str, Any] = {"client_id": "headrace", "security_protocol": protocol}
    if connection.tls:
        with translated(connection):
            options["ssl_context"] = client_context(
                connection.ca_certificate, connection.client_certificate, connection.client_key
            )
    if connection.sasl_mechanism:
        if not connection.password:
            raise KafkaFailure("authentication_failed", "The connection needs its `password`.")
        options |= {
            "security_protocol": f"SASL_{protocol}",
            "sasl_mechanism": connection.sasl_mechanism,
            "sasl_plain_username": connection.user,
            "sasl_plain_password": GuardedPassword(connection),
        }
    return options


def consumer_options(connection: KafkaConnection) -> dict[str, Any]:
    """For a consumer that reads only committed records, and never commits or resets by itself."""
    return client_options(connection) | {
        "bootstrap_servers": connection.bootstrap_servers,
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "none",
        "metadata_max_age_ms": METADATA_MAX_AGE_MS,
    }


@contextmanager
def translated(connection: KafkaConnection) -> Iterator[None]:
    """Raises what goes wrong between aiokafka and a broker as a `KafkaFailure`."""
    try:
        yield
    except (errors.KafkaError, OSError, UnusableKey) as error:
        code, detail = _explained(error)
        raise KafkaFailure(code, connection.redact(detail)) from None


def _explained(error: Exception) -> tuple[str, str]:
    if isinstance(error, PlaintextRefused):
        return "plaintext_refused", error.args[0]
    if isinstance(error, UnusableKey):
        return "tls_failed", str(error)
    if isinstance(tls_error := error.__cause__ or error, ssl.SSLError):
        return "tls_failed", (
            f"TLS with the broker failed ({tls_error.reason}). Check `ca_certificate`, "
            "`client_certificate`, and that the broker's certificate names its host."
        )
    if isinstance(error, _LOGIN_ERRORS):
        return "authentication_failed", (
            "The broker refused the login. Check `sasl_mechanism`, `user` and `password`."
        )
    if isinstance(error, _PERMISSION_ERRORS):
        return "permission_denied", f"The broker refused access ({error}). Check the user's ACLs."
    if isinstance(error, _NETWORK_ERRORS):
        return "unreachable", (
            "No Kafka broker answered. Check `bootstrap_servers`, the addresses that the brokers "
            "advertise, and whether they expect `tls`, a client certificate or `sasl_mechanism`."
        )
    return "kafka_failed", f"Kafka reported {type(error).__name__}."


def raise_for(error_code: int, topic: str) -> None:
    """Raises the error that a reply carries for a topic or a partition. Call it in `translated`."""
    if error_code == errors.UnknownTopicOrPartitionError.errno:
        raise KafkaFailure(
            "topic_not_found",
            f"There is no topic '{topic}'. Check its spelling, or create it: Headrace never does.",
        )
    if error_code:
        raise errors.for_code(error_code)(topic)


class Brokers:
    """Plain requests to a cluster, with no retries and nothing running in the background.

    Everything raises only `KafkaFailure`. Send to any one broker from one task at a time.
    """

    def __init__(self, connection: KafkaConnection, reply_seconds: float = REQUEST_SECONDS) -> None:
        self.connection = connection
        self._reply_seconds = reply_seconds
        self._options = client_options(connection)
        self._bootstrap = [
            (host, port) for host, port, _ in collect_hosts(connection.bootstrap_servers)
        ]
        self._open: dict[Address, AIOKafkaConnection] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    async def ping(self) -> None:
        """A client that reaches a bootstrap server may still not reach what it advertises."""
        advertised = (await self._metadata([])).brokers
        await self._ask_any([(host, port) for _, host, port, *_ in advertised], MetadataRequest([]))

    async def topics(self) -> list[str]:
        """Without Kafka's own."""
        listed = (await self._metadata(None)).topics
        return sorted(name for _, name, is_internal, _ in listed if not is_internal)

    async def leaders(self, topic: str) -> dict[int, Address | None]:
        return (await self.listing(topic)).leaders

    async def listing(self, topic: str) -> Listing:
        metadata = await self.send_to_any(TopicIdRequest(topic))
        addresses = {node: (host, port) for node, host, port, *_ in metadata.brokers}
        with translated(self.connection):
            raise_for(metadata.topics[0][0], topic)
        partitions = partitions_in(metadata)
        leaders = {number: addresses.get(leader) for _, number, leader, *_ in partitions}
        return Listing(topic_id_in(metadata), leaders)

    async def send(self, address: Address, request: Any) -> Any:
        with translated(self.connection):
            try:
                if address not in self._open or not self._open[address].connected():
                    self._open[address] = await self._dial(address)
                return await self._open[address].send(request)
            except BaseException:
                if broken := self._open.pop(address, None):
                    broken.close()
                raise

    async def send_to_any(self, request: Any) -> Any:
        return await self._ask_any(list(dict.fromkeys([*self._open, *self._bootstrap])), request)

    async def _dial(self, address: Address) -> AIOKafkaConnection:
        seconds = self.connection.connect_timeout_seconds
        async with asyncio.timeout(seconds):
            request_timeout_ms = 1000 * max(seconds, self._reply_seconds)
            return await create_conn(
                *address, request_timeout_ms=request_timeout_ms, **self._options
            )

    async def _metadata(self, topics: list[str] | None) -> Any:
        return await self.send_to_any(MetadataRequest(topics, allow_auto_topic_creation=False))

    async def _ask_any(self, addresses: list[Address], request: Any) -> Any:
        failures = [KafkaFailure("unreachable", "The cluster has no broker yet.")]
        for address in addresses:
            try:
                return await self.send(address, request)
            except KafkaFailure as failure:
                failures.append(failure)
        # A broker that refused says more than one that was silent.
        raise next((each for each in failures if each.code != "unreachable"), failures[-1])
