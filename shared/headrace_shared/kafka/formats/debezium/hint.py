"""Notices change events that are being read without their envelope."""

from collections.abc import Sequence

from headrace_shared.models.streams.columns import StreamColumn, leaves
from headrace_shared.models.streams.encoding import Encoding

HINT = (
    "The messages look like Debezium's change events, whose decimals, dates and times are encoded. "
    'Set `"envelope": "debezium"` to read each event as its row.'
)
_FIELDS = {"op", "source", "before", "after"}


def envelope_hint(encoding: Encoding, inferred: Sequence[StreamColumn]) -> str | None:
    paths = [] if encoding.envelope else [path for path, _ in leaves(inferred)]
    top = {path[0] for path in paths}
    payload = {path[1] for path in paths if path[0] == "payload" and len(path) > 1}
    return HINT if top >= _FIELDS or payload >= _FIELDS else None
