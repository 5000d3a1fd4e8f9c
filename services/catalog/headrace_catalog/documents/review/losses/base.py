"""One thing that a change would discard."""

from typing import Literal

from headrace_shared.models.base import Model

LossCode = Literal[
    "definition",
    "omitted_fields",
    "secrets",
    "access",
    "pins",
    "members",
    "check_history",
    "inferred_columns",
    "window",
    "rollup_history",
    "rows",
]


class Loss(Model):
    code: LossCode
    message: str


def loss(code: LossCode, message: str) -> Loss:
    return Loss(code=code, message=message)
