"""A stand-in for Tidepool's ingest API, for the demo and the tests. It is not Tidepool.

It describes tables and takes NDJSON or a JSON array as strictly as Tidepool's protocol says, and
can be told to misbehave. It shares no code with the ingest writer, so that it can catch the
writer's errors. It has no queries, no deletes and no Arrow bodies.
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
