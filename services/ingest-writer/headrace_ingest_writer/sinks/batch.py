"""A batch, as the outbox keeps it and a sink writes it. Its key and bytes never change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from headrace_ingest_writer.messages import Message

Layout = dict[str, Any] | None
"""What a sink must know to write a body, even after the pipeline is edited. It is kept as JSON."""


@dataclass(frozen=True)
class Rows:
    body: bytes
    """In the sink's encoding, with a line for each of `messages`."""
    messages: Sequence[Message]
    """The original messages, in case any becomes a dead letter."""
    layout: Layout = None

    def halves(self) -> tuple["Rows", "Rows"]:
        count = len(self.messages) // 2
        tail = self.body.split(b"\n", count)[-1]
        head = self.body[: len(self.body) - len(tail)]
        return (
            replace(self, body=head, messages=self.messages[:count]),
            replace(self, body=tail, messages=self.messages[count:]),
        )


@dataclass(frozen=True)
class Batch:
    number: int
    input_partition: str
    sequence: int
    """Batches are sent in the order of this and `first_row`. Those of one split share it."""
    first_row: int
    key: str
    """See `batch_key`."""
    sink_type: str
    table_name: str
    replaces_table: bool
    rows: Rows


@dataclass(frozen=True)
class OpenAttempt:
    """The earliest request that may have written a batch."""

    sent_at: datetime
    credential: str
    keys_since: int
    """How many keys Headrace may have used with that credential since."""


def batch_key(pipeline_name: str, run: str, number: int) -> str:
    """A run is a series of batches that are sent in the order of their numbers."""
    return f"{pipeline_name}:{run}:{number}"


def parts_of_key(key: str) -> tuple[str, str, int]:
    pipeline_name, run, number = key.split(":")
    return pipeline_name, run, int(number)
