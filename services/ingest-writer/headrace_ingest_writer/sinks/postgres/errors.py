"""What each failure of PostgreSQL or of the network means for a pipeline. No I/O."""

import asyncio
import ssl

import asyncpg

from headrace_ingest_writer.errors import NeedsAction, PipelineError, TransientError
from headrace_shared.models.connections.sql import PostgresConnection
from headrace_shared.net.postgres import CleartextRequested, TlsNotOffered
from headrace_shared.net.ssh.failures import TunnelError
from headrace_shared.net.tls import UnusableKey

FAILURES = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncio.InvalidStateError,
    CleartextRequested,
    TlsNotOffered,
    TunnelError,
    UnusableKey,
)
QUOTED_CHARACTERS = 300

# A lost connection, a deadlock, a lack of resources, a shutdown or cancellation, a failing disk,
# a lock's timeout, an idle session's timeout, and two writers that create one table at once.
_TRANSIENT_STATES = ("08", "40", "53", "57", "58", "55P03", "25P03", "23505", "42P07", "42710")
_READ_ONLY = "25006"
_NO_PRIVILEGE = "42501"
_LOGIN_STATES = ("28", "3D000")


def pipeline_error(error: Exception, connection: PostgresConnection) -> PipelineError:
    server = f"PostgreSQL at {connection.host}:{connection.port}"
    cause = connection.redact(str(error)).partition("\n")[0][:QUOTED_CHARACTERS].rstrip(".")
    match error:
        case TunnelError(failure=failure):
            kind = TransientError if error.is_outage else NeedsAction
            return kind(failure.code, failure.detail)
        case CleartextRequested():
            refusal = connection.plaintext_refusal()
            return NeedsAction(
                "plaintext_refused", f"{server} wants a cleartext password. {refusal}."
            )
        case TlsNotOffered():
            return NeedsAction("tls_failed", f"{server} does not offer TLS. Turn it on there.")
        case UnusableKey() | ssl.SSLCertVerificationError():
            return NeedsAction("tls_failed", f"TLS to {server} failed: {cause}.")
        case asyncpg.PostgresError():
            return _for_state(error.sqlstate or "", f"{server} said: {cause}.")
        case TimeoutError():
            advice = "If the batch is large, raise `output.timeout_seconds`."
            return TransientError(
                "postgres_unreachable", f"{server} did not answer in time. {advice}"
            )
    return TransientError("postgres_unreachable", f"{server} cannot be reached ({cause}).")


def _for_state(sqlstate: str, detail: str) -> PipelineError:
    if sqlstate == _READ_ONLY:
        advice = "The pipeline connects again until this host is a primary."
        return TransientError("postgres_read_only", f"{detail} {advice}")
    # PgBouncer gives all its refusals one state.
    if sqlstate.startswith(_LOGIN_STATES) or "authentication failed" in detail:
        return NeedsAction("login_refused", f"{detail} Correct the connection.")
    if sqlstate.startswith(_TRANSIENT_STATES):
        return TransientError("postgres_unavailable", detail)
    if sqlstate == _NO_PRIVILEGE:
        return NeedsAction("permission_denied", f"{detail} Grant that to the connection's user.")
    return NeedsAction("postgres_refused", detail)
