"""The kinds of document, as data. One set of routes and one table serve them all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import TypeAdapter

from headrace_catalog.store.users import Group, User
from headrace_shared.models.checks import Check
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
    "library/collections", "collection", LibraryCollection, "whoever may write queries"
)
VARIABLES = Kind("library/variables", "variable", Variable, "whoever may write queries")
LOCATIONS = Kind("locations", "location", Location, "whoever may write queries")
CHECKS = Kind("checks", "check", Check, "whoever sees all its connections", False)
STREAMS = Kind("streams", "stream", Stream, "whoever sees all its connections")
PIPELINES = Kind("pipelines", "pipeline", Pipeline, "whoever sees all its connections")

# Each uses only those before it.
KINDS = (
    GROUPS,
    USERS,
    CONNECTIONS,
    COLLECTIONS,
    VARIABLES,
    LOCATIONS,
    STREAMS,
    SOURCES,
    CHECKS,
    PIPELINES,
)
