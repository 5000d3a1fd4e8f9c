"""The requests that a token with scopes may make. Any that is not listed here is refused."""

import re

from headrace_shared.core.errors import Forbidden
from headrace_shared.core.identity import Caller
from headrace_shared.models.base import NAME_PATTERN
from headrace_shared.models.scopes import METRICS_SCOPE, REVIEW_SCOPE

SCOPES_SHOWN = 5

_LINK = re.compile(f"/v1/library/sources/({NAME_PATTERN})/rows")
_METRICS = re.compile("/metrics(/[a-z-]+)?")
_REVIEW = {("POST", "/v1/definitions/review"), ("GET", "/v1/drivers")}


def require_scope(caller: Caller, method: str, path: str) -> None:
    """Scopes only take rights away: the user's own are still checked afterwards."""
    if caller.scopes is None or _scope_for(method, path) in caller.scopes:
        return
    more = len(caller.scopes) - SCOPES_SHOWN
    scopes = ", ".join(caller.scopes[:SCOPES_SHOWN]) + (f" and {more} more" if more > 0 else "")
    raise Forbidden(
        f"This token is limited to {scopes}. To sign in to the console, or to do anything "
        "else, use a token without scopes.",
        code="out_of_scope",
    )


def _scope_for(method: str, path: str) -> str | None:
    if (method, path) in _REVIEW:
        return REVIEW_SCOPE
    if method != "GET":
        return None
    if link := _LINK.fullmatch(path):
        return f"library/{link[1]}"
    return METRICS_SCOPE if _METRICS.fullmatch(path) else None
