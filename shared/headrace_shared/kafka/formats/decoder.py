"""From a topic's messages, in any format, to JSON text and the columns that their schemas give."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.encoding import Encoding


@dataclass(frozen=True, eq=False)
class MessageSchema:
    """A decoder gives the same object for each message that was written with this schema."""

    columns: list[StreamColumn]
    """Valid as a stream's `columns`. They read the decoded JSON with nothing rounded."""


@dataclass
class Decoded:
    """Messages are identified by their position in the input."""

    values: Sequence[bytes]
    """JSON text for each message, or empty if it is in `problems` or `waiting`.

    Decimals are numbers with all their digits, dates and times are ISO 8601, and bytes are base64.
    A message that had no schema is passed on unchecked.
    """
    keys: Sequence[bytes | None]
    """A framed key as text: a string itself, and anything else as JSON. Others are unchanged."""
    schemas: dict[MessageSchema, list[int]] = field(default_factory=dict)
    """The messages that were decoded with each schema."""
    problems: dict[int, str] = field(default_factory=dict)
    """Why a message cannot be decoded, as a clause such as "the message is cut short"."""
    unchanged: dict[int, list[str]] = field(default_factory=dict)
    """The fields whose value a change event leaves out. They are absent from its JSON."""
    waiting: list[int] = field(default_factory=list)
    """Messages that may be sound, but cannot be decoded during `outage`."""
    outage: KafkaFailure | None = None


class MessageDecoder:
    """Caches schemas, so keep one for as long as its connection and encoding stay the same."""

    def __init__(self, connection: KafkaConnection, encoding: Encoding) -> None:
        self.connection = connection
        self.encoding = encoding

    def decode(
        self, values: Sequence[bytes], keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> Decoded:
        """May wait for the registry, so call it in a thread, and from one thread at a time.

        Leave out tombstones. It raises nothing: the result has every failure.
        """
        return Decoded(values, keys)

    def close(self) -> None:
        """Closes the connection to the registry."""
