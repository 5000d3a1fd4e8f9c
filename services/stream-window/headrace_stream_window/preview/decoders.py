"""Keeps the decoders last used, so that following a topic fetches and compiles a schema once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.encoding import Encoding

KEPT = 4

_Purpose = tuple[KafkaConnection, Encoding, str]


class DecoderPool:
    """Thread-safe. A decoder is lent to one thread at a time."""

    def __init__(self) -> None:
        self._idle: list[tuple[_Purpose, MessageDecoder]] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrowed(
        self, connection: KafkaConnection, encoding: Encoding, topic: str, *, reuse: bool
    ) -> Iterator[MessageDecoder]:
        """Without `reuse`, the decoder remembers nothing, such as a schema that was missing."""
        purpose = connection, Encoding(format=encoding.format, envelope=encoding.envelope), topic
        with self._lock:
            found = next((each for each in self._idle if reuse and each[0] == purpose), None)
            if found:
                self._idle.remove(found)
        decoder = found[1] if found else MessageDecoder(*purpose)
        try:
            yield decoder
        finally:
            with self._lock:
                self._idle.insert(0, (purpose, decoder))
            self.close(keep=KEPT)

    def close(self, keep: int = 0) -> None:
        with self._lock:
            while len(self._idle) > keep:
                self._idle.pop()[1].close()
