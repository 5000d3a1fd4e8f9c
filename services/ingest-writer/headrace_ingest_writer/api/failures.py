"""A pipeline's errors as replies, for the routes that need its table."""

from collections.abc import Iterator
from contextlib import contextmanager

from headrace_ingest_writer.errors import PipelineError, TransientError
from headrace_ingest_writer.pipelines.status import shown_to
from headrace_shared.core.errors import Conflict, Unavailable
from headrace_shared.core.identity import Caller


@contextmanager
def as_problems(caller: Caller) -> Iterator[None]:
    try:
        yield
    except PipelineError as error:
        failure = shown_to(caller, error.failure)
        kind = Unavailable if isinstance(error, TransientError) else Conflict
        raise kind(failure.detail, code=failure.code) from None
