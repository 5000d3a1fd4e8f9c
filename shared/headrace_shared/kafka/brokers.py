"""Connections to Kafka brokers: safe options for aiokafka, and its errors explained for users."""

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from aiokafka import errors

from headrace_shared.kafka import protocol
from headrace_shared.kafka.oauth import TokenError, tokens_for
from headrace_shared.kafka.protocol import Address, Request
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.net.tls import UnusableKey, client_context

METADATA_MAX_AGE_MS = 5000  # how soon a consumer notices a new partition
REQUEST_SECONDS = 10
# The codes of a server that is down. Any other needs somebody to change something.
UNREACHABLE_CODES = ("unreachable", "registry_unavailable", "token_unreachable")

T = TypeVar("T")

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


class _PlaintextRefused(errors.KafkaError):  # type: ignore[misc]
    """A KafkaError, so that aiokafka's consumer treats it as a failed connection."""


class _TokenProvider(protocol.TokenProvider):  # type: ignore[misc]
    def __init__(self, host: str, connection: KafkaConnection) -> None:
        _require_safe_to_log_in(host, connection)
        self._tokens = tokens_for(connection)
        self._extensions = connection.sasl_extensions or {}

    async def token(self) -> str:
        return await self._tokens.token()

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def note_refused(self) -> None:
        self._tokens.note_refused()


class KafkaFailure(Exception):
    """`code` is stable. `detail` gives the cause and the fix, and has no secret or address."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def in_partition(self, partition: int) -> "KafkaFailure":
        return KafkaFailure(self.code, f"Partition {partition} cannot be read. {self.detail}")


def _client_options(connection: KafkaConnection) -> dict[str, Any]:
    """The options of any aiokafka client, except the servers. Raises `KafkaFailure`."""
    security = "SSL" if connection.tls else "PLAINTEXT"
    options: dict[str, Any] = {"client_id": "headrace", "security_protocol": security}
    if connection.tls:
        with translated(connection):
            options["ssl_context"] = client_context(
                connection.ca_certificate, connection.client_certificate, connection.client_key
            )
    if connection.sasl_mechanism:
        options |= _login_options(connection) | {
            "security_protocol": f"SASL_{security}",
            "sasl_mechanism": connection.sasl_mechanism,
        }
    return options


def _login_options(connection: KafkaConnection) -> dict[str, Any]:
    secret = "client_secret" if connection.token_url else "password"
    if secret not in connection.secrets():
        raise KafkaFailure("authentication_failed", f"The connection needs its `{secret}`.")
    if connection.token_url:
        return {"sasl_oauth_token_provider": lambda host: _TokenProvider(host, connection)}
    return {
        "sasl_plain_username": connection.user,
        "sasl_plain_password": lambda host: _password_for(host, connection),
    }


def _password_for(host: str, connection: KafkaConnection) -> str:
    _require_safe_to_log_in(host, connection)
    return connection.secrets()["password"]


def _require_safe_to_log_in(host: str, connection: KafkaConnection) -> None:
    """Keeps a PLAIN password or a token from brokers off loopback, even announced ones."""
    if connection.withholds_credential_from(host):
        refusal = connection.plaintext_refusal()
        raise _PlaintextRefused(f"The cluster advertises a broker on another host. {refusal}.")


def consumer_options(connection: KafkaConnection) -> dict[str, Any]:
    """For a consumer that reads only committed records, and never commits or resets by itself."""
    return _client_options(connection) | {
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
        raise _failure(error, connection) from None


def _failure(error: Exception, connection: KafkaConnection) -> KafkaFailure:
    code, detail = _explained(error, connection)
    return KafkaFailure(code, connection.redact(detail))


def _explained(error: Exception, connection: KafkaConnection) -> tuple[str, str]:
    if isinstance(error, TokenError):
        return error.code, error.detail
    if isinstance(error, _PlaintextRefused):
        return "plaintext_refused", error.args[0]
    if isinstance(error, UnusableKey):
        return "tls_failed", str(error)
    if isinstance(tls_error := error.__cause__ or error, ssl.SSLError):
        return "tls_failed", (
            f"TLS with the broker failed ({tls_error.reason}). Check `ca_certificate`, "
            "`client_certificate`, and that the broker's certificate names its host."
        )
    if isinstance(error, _LOGIN_ERRORS) and connection.token_url:
        return "authentication_failed", (
            "The token endpoint gave a token, but the broker refused it. Check `scope`, "
            "`sasl_extensions`, and that the broker takes OAUTHBEARER tokens from that issuer."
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


class Brokers:
    """Plain requests to a cluster, with no retries and nothing running in the background.

    Everything raises only `KafkaFailure`. Send to any one broker from one task at a time.
    """

    def __init__(self, connection: KafkaConnection, reply_seconds: float = REQUEST_SECONDS) -> None:
        self.connection = connection
        self._reply_seconds = reply_seconds
        self._options = _client_options(connection)
        self._bootstrap = protocol.parse_addresses(connection.bootstrap_servers)
        self._open: dict[Address, Any] = {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    async def fetch_token(self) -> None:
        """For OAUTHBEARER. Call it before a deadline starts that would be blamed on a broker."""
        if self.connection.token_url:
            with translated(self.connection):
                await tokens_for(self.connection).token()

    async def ping(self) -> None:
        """A client that reaches a bootstrap server may still not reach what it advertises."""
        request = protocol.broker_addresses()
        await self._send_to_first(await self.send_to_any(request), request)

    async def topics(self) -> list[str]:
        return await self.send_to_any(protocol.topic_names())

    def failure(self, error_code: int, name: str) -> KafkaFailure:
        """For the error code that a reply gives for the topic or group of this name."""
        if error_code == errors.UnknownTopicOrPartitionError.errno:
            advice = "Check its spelling, or create it: Headrace never does."
            return KafkaFailure("topic_not_found", f"There is no topic '{name}'. {advice}")
        return _failure(errors.for_code(error_code)(name), self.connection)

    def check(self, error_code: int, name: str) -> None:
        if error_code:
            raise self.failure(error_code, name)

    async def send(self, address: Address, request: Request[T]) -> T:
        with translated(self.connection):
            try:
                if address not in self._open or not self._open[address].connected():
                    self._open[address] = await self._connect(address)
                return request.parse(await self._open[address].send(request.message))
            except BaseException:
                if broken := self._open.pop(address, None):
                    broken.close()
                raise

    async def send_to_any(self, request: Request[T]) -> T:
        addresses = list(dict.fromkeys([*self._open, *self._bootstrap]))
        return await self._send_to_first(addresses, request)

    async def _connect(self, address: Address) -> Any:
        await self.fetch_token()
        seconds = self.connection.connect_timeout_seconds
        async with asyncio.timeout(seconds):
            request_timeout_ms = 1000 * max(seconds, self._reply_seconds)
            return await protocol.connect(
                *address, request_timeout_ms=request_timeout_ms, **self._options
            )

    async def _send_to_first(self, addresses: list[Address], request: Request[T]) -> T:
        failures = [KafkaFailure("unreachable", "The cluster has no broker yet.")]
        for address in addresses:
            try:
                return await self.send(address, request)
            except KafkaFailure as failure:
                failures.append(failure)
        # A refusal explains more than a timeout does.
        raise next((each for each in failures if each.code != "unreachable"), failures[-1])
