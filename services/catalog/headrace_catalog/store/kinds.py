"""The kinds of document, as data. One set of routes and one table serve them all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import TypeAdapter

from headrace_catalog.store.users import Group, User
from headrace_shared.models.checks.check import Check
from headrace_shared.models.connections import Connection
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.sources.members import Location
from headrace_shared.models.sources.parameters import Variable
from headrace_shared.models.sources.source import LibraryCollection, Source
from headrace_shared.models.streams.stream import Stream

# Who sees a document, besides admins.
Audience = Literal[
    "the user",
    "its members",
    "its groups",
    "whoever sees all its connections",
    "whoever may write queries",
    "whoever may write queries and sees all its connections",
]


@dataclass(frozen=True, eq=False)
class Kind:
    path: str
    """Under `/v1`, and in storage."""
    noun: str
    model: Any
    seen_by: Audience
    admins_only_write: bool = True

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.model)


GROUPS = Kind("groups", "group", Group, "its members")
USERS = Kind("users", "user", User, "the user")
CONNECTIONS = Kind("connections", "connection", Connection, "its groups")
SOURCES = Kind("library/sources", "source", Source, "whoever sees all its connections", False)
COLLECTIONS = Kind(
    "library/collections",
    "collection",
    LibraryCollection,
    "whoever may write queries and sees all its connections",
)
VARIABLES = Kind("library/variables", "variable", Variable, "whoever may write queries")
LOCATIONS = Kind("locations", "location", Location, "whoever may write queries")
CHECKS = Kind("checks", "check", Check, "whoever sees all its connections", False)
STREAMS = Kind("streams", "stream", Stream, "whoever sees all its connections")
PIPELINES = Kind("pipelines", "pipeline", Pipeline, "whoever sees all its connections")

# Other documents use these by name and follow their edits, and so use their connections too.
FOLLOWED = (COLLECTIONS, SOURCES)
FOLLOWED_PATHS = tuple(kind.path for kind in FOLLOWED)

# Each uses only those before it, except that those in FOLLOWED also use each other.
KINDS = (
    GROUPS,
    USERS,
    CONNECTIONS,
    VARIABLES,
    LOCATIONS,
    STREAMS,
    COLLECTIONS,
    SOURCES,
    CHECKS,
    PIPELINES,
)
KINDS_BY_PATH = {kind.path: kind for kind in KINDS}
