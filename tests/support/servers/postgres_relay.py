"""An address for a test's PostgreSQL, through which the replies to commits can be lost."""

import select
import socket
import socketserver
from contextlib import suppress

from tests.support.ports import free_port
from tests.support.servers.in_thread import serving

COMMIT, COPY = b"commit\0", b"COPY "


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        has_written = False
        with suppress(OSError), socket.create_connection(self.server.target) as database:
            for side in self.request, database:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for side in select.select([self.request, database], [], [])[0]:
                    if not (data := side.recv(1 << 20)):
                        return
                    (self.request if side is database else database).sendall(data)
                    has_written |= side is self.request and COPY in data
                    if has_written and data.endswith(COMMIT):
                        has_written = False
                        if self.server.drops_reply():
                            self.server.replies_dropped += bool(database.recv(100))
                            return


class PostgresRelay(socketserver.ThreadingTCPServer):
    """`drops_reply` is asked at the commit of each transaction that has copied rows."""

    daemon_threads = True

    def __init__(self, postgres):
        self.port, self.target = free_port(), (postgres.host, postgres.port)
        self.drops_reply, self.replies_dropped = lambda: False, 0
        super().__init__((postgres.host, self.port), _Pipe)


def relayed(postgres):
    return serving(PostgresRelay(postgres))
