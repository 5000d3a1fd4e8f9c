"""What a token can be limited to."""

from typing import Annotated

from pydantic import Field

from headrace_shared.models.base import NAME_PATTERN, explained

METRICS_SCOPE = "metrics"
REVIEW_SCOPE = "review"

Scope = Annotated[
    str,
    Field(pattern=f"^({METRICS_SCOPE}|{REVIEW_SCOPE}|library/{NAME_PATTERN})$"),
    explained("A scope is `metrics`, `review`, or `library/` and the name of a saved source"),
]
