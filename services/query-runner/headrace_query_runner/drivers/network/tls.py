"""Builds the SSL context for a connection's TLS mode."""

import ssl

from headrace_query_runner.drivers.base import HostError
from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.models.connections.stores import DirectTlsConnection
from headrace_shared.net.tls import UnusableKey, context_for


def tls_context(connection: TlsServerConnection | DirectTlsConnection) -> ssl.SSLContext | None:
    if connection.tls == "disable":
        return None
    if isinstance(connection, DirectTlsConnection):
        return context_for(connection.tls, connection.ca_certificate)
    certificate, key = connection.client_certificate, connection.client_key
    try:
        return context_for(connection.tls, connection.ca_certificate, certificate, key)
    except UnusableKey as error:
        raise HostError("tls_failed", str(error)) from None


def unshared_context(connection: DirectTlsConnection) -> ssl.SSLContext | None:
    """For a client that modifies the context that it is given, and so must not get a cached one."""
    is_plain = connection.tls == "disable"
    return None if is_plain else context_for.__wrapped__(connection.tls, connection.ca_certificate)
