"""A bootstrap address for a test's Kafka, through which a topic can be made to seem unknown."""

import select
import socket
import socketserver
from contextlib import suppress

from tests.support.ports import free_port
from tests.support.servers.in_thread import serving


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as broker:
            while True:
                for side in select.select([self.request, broker], [], [])[0]:
                    if not (data := side.recv(65_536)):
                        return
                    if side is broker:
                        self.request.sendall(data)
                    else:
                        broker.sendall(self.server.passed_on(data))


class KafkaRelay(socketserver.ThreadingTCPServer):
    """Only metadata comes this way. Clients fetch from the address that the broker advertises."""

    daemon_threads = True

    def __init__(self, kafka):
        port = free_port()
        self.target = kafka.host, kafka.port
        self.bootstrap_servers = f"{kafka.host}:{port}"
        self._hidden, self._times = b"", 0
        super().__init__((kafka.host, port), _Pipe)

    def hide(self, topic, *, times):
        """The next requests that name the topic are misspelled, so the broker does not know it."""
        self._hidden, self._times = topic.encode(), times

    @property
    def is_hiding(self):
        return self._times > 0

    def passed_on(self, request):
        if not (self.is_hiding and self._hidden in request):
            return request
        self._times -= 1
        return request.replace(self._hidden, b"x" * len(self._hidden))


def relayed(kafka):
    return serving(KafkaRelay(kafka))
