"""The errors that a caller can get. Raise one anywhere, and it becomes an RFC 9457 reply."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

PROBLEM_MEDIA_TYPE = "application/problem+json"


class FieldError(BaseModel):
    field: str = Field(description="A path into the request, such as `normalise[2].column`.")
    message: str


class ProblemDetails(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="A stable identifier of the error, for programs.")
    detail: str = Field(description="What went wrong and how to fix it, for people.")
    errors: list[FieldError] = []


class Problem(Exception):
    """`detail` reaches the caller, so it must hold no secret. `extra` adds members to the reply."""

    status: ClassVar[int] = 500
    code = "internal_error"

    def __init__(
        self,
        detail: str,
        *,
        code: str | None = None,
        errors: Sequence[FieldError] = (),
        retry_after_seconds: int | None = None,
        **extra: object,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.errors = list(errors)
        self.retry_after_seconds = retry_after_seconds
        self.extra = extra

    def details(self) -> ProblemDetails:
        return ProblemDetails(
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            code=self.code,
            detail=self.detail,
            errors=self.errors,
            **self.extra,
        )


class Unauthenticated(Problem):
    status, code = 401, "unauthenticated"


class Forbidden(Problem):
    status, code = 403, "forbidden"


class NotFound(Problem):
    status, code = 404, "not_found"

    @classmethod
    def named(cls, noun: str, name: str) -> "NotFound":
        """The message is the same whether it does not exist or the caller may not see it."""
        return cls(f"There is no {noun} named '{name}' that you can see.")


class MethodNotAllowed(Problem):
    status, code = 405, "method_not_allowed"

    @classmethod
    def only(cls, methods: Iterable[str]) -> "MethodNotAllowed":
        allowed = ", ".join(sorted(methods))
        return cls(f"This route takes only {allowed}.", allow=allowed)


class TooSlow(Problem):
    status, code = 408, "too_slow"


class Conflict(Problem):
    status, code = 409, "conflict"


class Gone(Problem):
    status, code = 410, "gone"


class PreconditionFailed(Problem):
    status, code = 412, "precondition_failed"


class TooLarge(Problem):
    status, code = 413, "too_large"


class Invalid(Problem):
    status, code = 422, "invalid"

    @classmethod
    def at(cls, field: str, message: str, *, code: str | None = None) -> "Invalid":
        return cls(
            f"{field}: {message}", code=code, errors=[FieldError(field=field, message=message)]
        )


class Incomplete(Problem):
    status, code = 424, "incomplete"


class TooManyRequests(Problem):
    status, code = 429, "too_many_requests"


class Unavailable(Problem):
    status, code = 503, "unavailable"


def problem_from(details: ProblemDetails) -> Problem:
    """Turns another service's error reply into an exception."""
    kind = next(
        (kind for kind in Problem.__subclasses__() if kind.status == details.status), Problem
    )
    return kind(details.detail, code=details.code, errors=details.errors)
