"""What a destination must do, and the three outcomes of one attempt to write a batch."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from headrace_ingest_writer.errors import PipelineError
from headrace_ingest_writer.mapping.rows import MappedRows, RowProblem
from headrace_ingest_writer.mapping.table import Table, TableColumn
from headrace_ingest_writer.messages import Message
from headrace_ingest_writer.sinks.batch import Batch, Layout, OpenAttempt, Rows


@dataclass(frozen=True)
class Written:
    """The batch was written, by this request or by an earlier one with the same key."""

    refused_rows: Sequence[RowProblem] = ()
    """One for each row that was left out. A repeat of the batch gets the same."""


@dataclass(frozen=True)
class Refused:
    """This attempt wrote nothing, and the batch must not be sent again under the same key."""

    detail: str
    problems: list[RowProblem]
    reason: Literal["rows", "too_large", "not_found", "key_in_flight", "outdated"] = "rows"
    """`outdated` is for rows that were mapped before the table changed."""
    checked_key: bool = False
    """Whether the sink also knows that no earlier attempt wrote it."""


@dataclass(frozen=True)
class Retry:
    """The same key and bytes must be sent again."""

    error: PipelineError
    may_be_written: bool
    refusal: Refused | None = None
    """What this outcome becomes once a batch has kept getting it for `limit_seconds`."""
    limit_seconds: float = 0


Outcome = Written | Refused | Retry


class Sink(ABC):
    """One pipeline's table. A sink retries nothing, and several tasks may call it at once.

    The caller stores a batch before it writes it, and sends a run's next batch only once the last
    is written or refused. A replica that was frozen may still repeat an old one.
    """

    description_seconds: ClassVar[float]
    """For how long a description of the table may be used."""

    @abstractmethod
    async def describe(self) -> Table:
        """Only reads. Raises `PipelineError`."""

    @abstractmethod
    def layout(self, table: Table, columns: Sequence[TableColumn]) -> Layout:
        """That of a batch which writes these columns."""

    @abstractmethod
    def encode(self, rows: MappedRows, messages: Sequence[Message]) -> list[Rows]:
        """Batches which, written in order, have the effect of the rows in order. No I/O.

        Rows that are all writes make one batch with `layout`, and such bodies can be joined.
        """

    @abstractmethod
    async def write(self, batch: Batch) -> Outcome:
        """Writes nothing for a key that it has written before."""

    @property
    @abstractmethod
    def credential(self) -> str:
        """Identifies whose keys the destination counts together. It holds no secret."""

    @abstractmethod
    def why_key_may_be_forgotten(self, attempt: OpenAttempt, now: datetime) -> str | None:
        """None if it is safe to write the batch again."""

    @abstractmethod
    async def keep_keys(self, table: Table, pipeline_name: str, pending: Collection[str]) -> None:
        """Called as each run starts, with the keys in the outbox. Raises `PipelineError`."""

    @abstractmethod
    async def close(self) -> None: ...
