"""The errors that the client raises. Each keeps its details in `args`, so it can be pickled."""

from typing import Any

from headrace.records import Run


class HeadraceError(Exception):
    def __str__(self) -> str:
        return str(self.args[0])


class UsageError(HeadraceError, ValueError):
    """The call itself is wrong: there is no token, or a value has no parameter type."""


class NoToken(UsageError):
    """No token was given, and `headrace login` has saved no session for the URL."""


class Unreachable(HeadraceError):
    """There is no connection to Headrace, so nothing was sent."""


class ConnectionLost(HeadraceError):
    """The connection ended before the reply did."""


class ApiError(HeadraceError):
    """Headrace refused the request. `problem` is its whole reply."""

    def __init__(self, message: str, problem: dict[str, Any]) -> None:
        super().__init__(message, problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.code: str | None = problem.get("code")


class Unauthenticated(ApiError):
    """The token is unknown, has expired or was revoked."""


class DefinitionChanged(ApiError):
    """The saved source or check no longer has the version in `require_version`."""


class RunFailed(HeadraceError):
    """The run failed or was cancelled, so it has no rows."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message, run)
        self.run = run


class Incomplete(HeadraceError):
    """The result is not complete, and `allow_incomplete` was not given."""

    def __init__(self, message: str, run: Run, reasons: list[str]) -> None:
        super().__init__(message, run, reasons)
        self.run = run
        self.reasons = reasons
