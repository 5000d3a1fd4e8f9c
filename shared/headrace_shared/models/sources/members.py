"""The members of a fleet, and the locations that can supply them."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, Tag, model_validator

from headrace_shared.models.base import (
    Document,
    Label,
    Model,
    Name,
    Port,
    ShortText,
    by_shape,
    first_repeated,
    is_empty,
    is_none,
)

# YAML reads `is_open: true` as a boolean.
_TagValue = Annotated[
    Label, BeforeValidator(lambda value: str(value).lower() if type(value) is bool else value)
]
Tags = dict[ShortText, _TagValue]


class Member(Model):
    """One database of a fleet. Omitted fields come from the connection."""

    host: ShortText | None = None
    """The host's name or address. For SQLite and DuckDB, the file's path."""
    port: Port | None = None
    database: ShortText | None = None
    schema_name: ShortText | None = Field(None, alias="schema", exclude_if=is_none)
    """The search path, for a schema per tenant."""
    connection: Name | None = Field(None, exclude_if=is_none)
    """Another stored connection, which supplies this member's engine, settings and login."""
    label: Label | None = None
    """The value of `_source` in this member's rows."""
    tags: Tags = Field({}, max_length=1000, exclude_if=is_empty)
    """What a collection's `where` selects members by."""

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not (self.host or self.port or self.database or self.schema_name or self.connection):
            raise ValueError("Give a host, a port, a database, a schema or a connection")
        return self

    @property
    def source_label(self) -> str:
        """The label, else the given parts of `connection/host:port/database/schema`."""
        address = (self.host or "") + (f":{self.port}" if self.port else "")
        parts = (self.connection, address, self.database, self.schema_name)
        return self.label or "/".join(filter(None, parts))


HostEntry = Annotated[
    Annotated[ShortText, Tag("<host>")] | Annotated[Member, Tag("<member>")],
    by_shape(
        lambda entry: "<host>" if isinstance(entry, str) else "<member>",
        "Input should be a host, or an object with one",
    ),
]
Hosts = Annotated[list[HostEntry], Field(min_length=1)]


def has_tags(tags: Mapping[str, str], *where: Mapping[str, str]) -> bool:
    return all(wanted.items() <= tags.items() for wanted in where)


def members_of(hosts: list[str | Member]) -> list[Member]:
    return [Member(host=entry) if isinstance(entry, str) else entry for entry in hosts]


def require_distinct_labels(hosts: list[str | Member]) -> None:
    if label := first_repeated(member.source_label for member in members_of(hosts)):
        raise ValueError(
            f"'{label}' is in `hosts` twice, so its rows would count twice. "
            "Remove one, or give each its own label"
        )


class LocationQuery(Model):
    """Names the properties that hold each member's fields. All properties become its tags."""

    property: ShortText | None = None
    """The property that holds each location's host."""
    port_property: ShortText | None = Field(None, exclude_if=is_none)
    database_property: ShortText | None = Field(None, exclude_if=is_none)
    schema_property: ShortText | None = Field(None, exclude_if=is_none)
    connection_property: ShortText | None = Field(None, exclude_if=is_none)
    label_property: ShortText | None = None
    """By default the label is the location's name, or its host if only `property` is given."""
    where: Tags = {}
    """Only locations whose properties have these values."""

    def address_properties(self) -> dict[str, str]:
        """The property for each field of a member that has one."""
        named = {
            "host": self.property,
            "port": self.port_property,
            "database": self.database_property,
            "schema": self.schema_property,
            "connection": self.connection_property,
        }
        return {field: key for field, key in named.items() if key}

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not self.address_properties():
            raise ValueError(
                "Give `property`, for the host, or one of `port_property`, `database_property`, "
                "`schema_property` and `connection_property`"
            )
        return self


class Location(Document):
    """A shop, site or tenant. A collection can take its hosts from locations' properties."""

    properties: dict[ShortText, Label] = Field({}, max_length=1000)
