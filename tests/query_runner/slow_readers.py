"""Clients that take their time over a reply, and results large enough to keep them at it."""

import socket
from http.client import HTTPConnection

from tests.support.waiting import eventually

TCP_CLOSE = 7


def megabytes(connection, count, letter="\x01"):
    """JSON takes six bytes for the default letter. Sockets can buffer over 30 MB of a reply."""
    query = f"select repeat('{letter}', 1020), generate_series(1, {int(count * 1024)}::bigint)"
    return {"connection": connection, "query": query, "max_rows": 10**12, "timeout_seconds": 300}


class SlowReader(HTTPConnection):
    """It has the head of its `reply`, and reads no more until it is told to."""

    def __init__(self, api, path, body=None):
        super().__init__(api.base_url.host, api.base_url.port)
        self.sock = self._socket = socket.socket()
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        self.sock.connect((self.host, self.port))
        headers = {"Authorization": f"Bearer {api.token}"}
        self.request("POST" if body else "GET", f"/v1/{path}", body, headers)
        self.reply = self.getresponse()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def await_reset(self):
        """Without reading: the server must not wait for the client to take what is queued."""
        state = (socket.IPPROTO_TCP, socket.TCP_INFO, 1)
        eventually(lambda: self._socket.getsockopt(*state)[0] == TCP_CLOSE, timeout=20)
