"""Messages as the mapper reads them: JSON text, and what a topic's decoder says besides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from headrace_ingest_writer.messages import Message, SourceTypes
from headrace_shared.kafka.batches import Headers


class MessageDetails(msgspec.Struct, gc=False):
    headers: Headers | None = ()
    """None if only the message's value was kept."""
    key: bytes | None = None
    """As text, if it had a schema."""
    partition: int | None = None
    offset: int | None = None
    timestamp_ms: int | None = None
    problem: str | None = None
    """Why the message cannot be decoded, or why a step cannot take it."""
    unchanged: Sequence[str] = ()
    """The fields whose value a change event leaves out."""
    doubtful: Sequence[str] = ()
    """The fields of a change event that have their default, which may stand for null."""
    deletes: bool = False
    """Whether the message deletes its row."""
    is_filtered: bool = False

    @classmethod
    def of(cls, message: Message) -> Self:
        if isinstance(message, bytes):
            return cls()
        return cls(
            message.headers, message.key, message.partition, message.offset, message.timestamp_ms
        )


@dataclass(frozen=True)
class DecodedMessages:
    texts: Sequence[bytes]
    stored: Sequence[Message]
    """What a batch keeps of each message, in case it is refused."""
    original: Callable[[int], Message]
    """All that is known of the message at an index, for its dead letter."""
    details: Sequence[MessageDetails] = ()
    """One for each message, or none for plain JSON."""
    skipped: int = 0
    """How many tombstones were left out."""
    source_types: SourceTypes | None = None
    """For rows that come straight from a source."""

    @classmethod
    def of_json(
        cls, texts: Sequence[bytes], original: Callable[[int], Message] | None = None
    ) -> Self:
        return cls(texts, texts, original or texts.__getitem__)

    def with_details(self) -> Self:
        """Plain JSON goes without them until they are needed, which is faster."""
        if self.details:
            return self
        whole = list(map(self.original, range(len(self.texts))))
        return replace(self, stored=whole, details=list(map(MessageDetails.of, whole)))
