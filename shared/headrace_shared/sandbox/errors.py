"""The errors of a sandboxed query."""

from typing import ClassVar


class SandboxError(Exception):
    """`code` is stable, and `detail` is written for the author of the query."""

    code: ClassVar[str]

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail


class QueryFailed(SandboxError):
    code = "query_failed"

    @property
    def is_binder_error(self) -> bool:
        """DuckDB could not resolve a name or a type."""
        return self.detail.startswith("Binder Error")


class WorkerLost(QueryFailed):
    """The worker ended without an answer, so the same query may succeed later."""


class QueryRefused(SandboxError):
    code = "query_refused"


class UnreadableFile(SandboxError):
    code = "unreadable_file"


class UnknownSchema(SandboxError):
    code = "unknown_schema"


class QueryTimeout(SandboxError):
    code = "query_timeout"


class OutOfMemory(SandboxError):
    code = "out_of_memory"

    @classmethod
    def at(cls, memory_mb: int) -> "OutOfMemory":
        return cls(
            f"The query needed more than the {memory_mb} MB of memory that one query may use. "
            "Read fewer rows or columns, or group by something coarser."
        )


ERRORS_BY_CODE = {error.code: error for error in SandboxError.__subclasses__()}
