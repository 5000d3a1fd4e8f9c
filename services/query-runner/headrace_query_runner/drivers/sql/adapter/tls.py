"""TLS for a client that takes a context."""

import ssl

from headrace_shared.models.connections.stores import DirectTlsConnection
from headrace_shared.net.tls import client_context


def own_context(connection: DirectTlsConnection) -> ssl.SSLContext | None:
    """Never a shared one, because clients change the context that they are given."""
    if connection.tls == "disable":
        return None
    context = client_context(connection.ca_certificate, None, None)
    if connection.tls == "require":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
