"""The errors that interrupt a pipeline.

None of them ends the pipeline or loses a message: the input waits while the step is retried.
"""

from headrace_shared.core.errors import Unavailable
from headrace_shared.kafka.brokers import UNREACHABLE_CODES, KafkaFailure
from headrace_shared.models.results import Failure


class PipelineError(Exception):
    """`code` is stable. `detail` gives the cause and the remedy, and contains no secret."""

    def __init__(self, code: str, detail: str, *, wait_seconds: float = 0) -> None:
        super().__init__(detail)
        self.failure = Failure(code=code, detail=detail)
        self.wait_seconds = wait_seconds


class TransientError(PipelineError):
    """It is expected to go away by itself."""


class NeedsAction(PipelineError):
    """It lasts until somebody changes something."""


def as_pipeline_error(error: PipelineError | Unavailable | KafkaFailure) -> PipelineError:
    if isinstance(error, PipelineError):
        return error
    transient_codes = (*UNREACHABLE_CODES, "kafka_failed")
    is_transient = isinstance(error, Unavailable) or error.code in transient_codes
    return (TransientError if is_transient else NeedsAction)(error.code, error.detail)
