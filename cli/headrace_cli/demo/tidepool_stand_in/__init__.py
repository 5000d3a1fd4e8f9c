"""A stand-in for Tidepool's ingest API, for the demo and the tests. It is not Tidepool.

It describes tables, validates NDJSON or a JSON array as strictly as Tidepool does, and can inject
faults. It shares no code with the ingest writer, so that it can catch the writer's bugs. It does
not support queries or Arrow bodies.
"""

from headrace_cli.demo.tidepool_stand_in.faults import (
    Answer,
    DropReply,
    Fault,
    KeyInFlight,
    Redirect,
    Stall,
    StallAndLoseKey,
)
from headrace_cli.demo.tidepool_stand_in.stand_in import TidepoolStandIn
from headrace_cli.demo.tidepool_stand_in.tables import Column

__all__ = [
    "Answer",
    "Column",
    "DropReply",
    "Fault",
    "KeyInFlight",
    "Redirect",
    "Stall",
    "StallAndLoseKey",
    "TidepoolStandIn",
]
