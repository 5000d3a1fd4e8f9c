"""A service's socket and URL, and how long it drains requests when it stops."""

import socket
import sys

DRAIN_SECONDS = 20


def bound_socket(host: str, port: int, *, reuse_port: bool) -> socket.socket:
    """Not yet listening, so that callers are refused at once until the service is ready."""
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, reuse_port)
    try:
        bound.bind((host, port))
    except OSError as error:
        sys.exit(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        )
    return bound


def own_url(host: str, port: int) -> str:
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
