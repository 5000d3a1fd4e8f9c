"""Connection errors, worded the same for every driver.

They name no host, user or database: only admins may see a connection's fields.
"""

import os
import socket
import ssl

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.net.ssh.failures import TunnelError

_FROM_THE_SERVER = "The connection is made from the Headrace server, not from your own machine."


def network_failure(error: OSError) -> HostError:
    if isinstance(error, ssl.SSLCertVerificationError):
        is_name = "mismatch" in error.verify_message.lower()
        return tls_failed(
            "The server's certificate is for another host name. Use a name that it lists"
            if is_name
            else f"The server's certificate is not trusted ({error.verify_message}). Give its "
            "authority as `ca_certificate`"
        )
    if isinstance(error, ssl.SSLError):
        return tls_failed(f"The TLS handshake failed ({error.reason}). Check the certificates")
    if isinstance(error, socket.gaierror):
        return _unreachable("name_not_resolved", "The host's name does not resolve. Check it")
    # For a name with several addresses, asyncio gives one error that quotes them all.
    if isinstance(error, ConnectionRefusedError) or _all_refused(error):
        cause = "The host refused the connection. Check the port, and that the database is running"
        return _unreachable("connection_refused", cause)
    reason = os.strerror(error.errno) if error.errno else "the connection was closed"
    return _unreachable("host_unreachable", f"The host could not be reached ({reason})")


def tunnel_failure(error: TunnelError) -> HostError:
    return (Unreachable if error.is_outage else HostError)(error.failure.code, error.failure.detail)


def socket_error_behind(error: BaseException) -> OSError:
    """Finds the innermost `OSError` in a client's exception chain, which has the real cause."""
    found, cause = OSError(), error.__cause__ or error.__context__
    while cause and not isinstance(found, ssl.SSLError):
        if isinstance(cause, BaseExceptionGroup):  # one for each of a name's addresses
            cause = cause.exceptions[0]
        if isinstance(cause, OSError):
            found = cause
        cause = cause.__cause__ or cause.__context__
    return found


def connect_timeout(seconds: float) -> Unreachable:
    return _unreachable(
        "connect_timeout",
        f"No connection was made in {seconds:g} seconds. Check the host, the port and any "
        "firewall, or raise `connect_timeout_seconds`",
    )


def wrong_protocol(product: str) -> Unreachable:
    cause = f"The server on this port does not respond like {product}. Check the port"
    return _unreachable("wrong_protocol", cause)


def authentication_failed() -> HostError:
    return HostError(
        "authentication_failed",
        "The database refused the user or the password. An admin can enter them again.",
    )


def unknown_database() -> HostError:
    return HostError(
        "unknown_database",
        "The host has no database of that name that this user may use. Check `database`.",
    )


def unknown_schema() -> HostError:
    return HostError(
        "unknown_schema",
        "The database has no schema of that name that this user may use. Check `schema` and its "
        "case, and the user's rights on it.",
    )


def too_many_connections() -> HostError:
    return HostError(
        "too_many_connections", "The database has reached its connection limit. Try again."
    )


def tls_failed(cause: str) -> HostError:
    return HostError("tls_failed", f"{cause}.")


def tls_not_offered() -> HostError:
    return tls_failed("The server does not offer TLS. Turn it on there, or set `tls` to prefer")


def plaintext_refused(connection: PlaintextRule) -> HostError:
    asked = (
        "The server asked for a cleartext password. " if connection.sends_only_when_asked else ""
    )
    return HostError("plaintext_refused", f"{asked}{connection.plaintext_refusal()}.")


def connection_lost() -> HostError:
    return HostError("connection_lost", "The connection ended during the query. Try again.")


def reply_too_large(max_mb: int) -> HostError:
    advice = "Ask for less at a time, or raise HEADRACE_MAX_REPLY_MB."
    return HostError("reply_too_large", f"One reply is over {max_mb} MB. {advice}")


def not_read_only(server_message: str) -> HostError:
    return HostError("not_read_only", f"A query only reads. The database said: {server_message}")


def _all_refused(error: OSError) -> bool:
    return error.errno is None and "refused" in str(error).lower()


def _unreachable(code: str, cause: str) -> Unreachable:
    return Unreachable(code, f"{cause}. {_FROM_THE_SERVER}")
