"""The three outcomes of one attempt to write a batch."""

from dataclasses import dataclass
from typing import Literal

from headrace_ingest_writer.errors import PipelineError
from headrace_ingest_writer.mapping.mapper import RowProblem


class Written:
    """The batch was written, by this request or by an earlier one with the same key."""


@dataclass(frozen=True)
class Refused:
    """The batch must not be sent again under the same key."""

    detail: str
    problems: list[RowProblem]
    reason: Literal["rows", "too_large", "not_found", "key_in_flight"] = "rows"


@dataclass(frozen=True)
class Retry:
    """The same key and bytes must be sent again."""

    error: PipelineError
    may_be_written: bool
    refusal: Refused | None = None
    """What this outcome becomes once a batch has kept getting it for `limit_seconds`."""
    limit_seconds: float = 0


Outcome = Written | Refused | Retry
