"""The hosts that a source queries."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, Tag, model_validator

from headrace_shared.models.base import (
    Document,
    Model,
    Name,
    ShortText,
    by_shape,
    first_repeated,
    is_none,
)

Port = Annotated[int, Field(ge=1, le=65535)]
# A shop's number is as likely to be typed 17 as "17".
Label = Annotated[
    ShortText, BeforeValidator(lambda value: str(value) if type(value) is int else value)
]


class Member(Model):
    """One database of a fleet. Omitted fields come from the connection."""

    host: ShortText | None = None
    """The host's name or address. For SQLite and DuckDB, the file's path."""
    port: Port | None = None
    database: ShortText | None = None
    label: Label | None = None
    """The value of `_source` in this member's rows."""

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not (self.host or self.port or self.database):
            raise ValueError("Give a host, a port or a database")
        return self

    @property
    def source_label(self) -> str:
        """The label, else the entry as written: `host`, `host:port` or `host:port/database`."""
        address = (self.host or "") + (f":{self.port}" if self.port else "")
        return self.label or "/".join(filter(None, (address, self.database)))


HostEntry = Annotated[
    Annotated[ShortText, Tag("<host>")] | Annotated[Member, Tag("<member>")],
    by_shape(
        lambda entry: "<host>" if isinstance(entry, str) else "<member>",
        "Input should be a host, or an object with one",
    ),
]
Hosts = Annotated[list[HostEntry], Field(min_length=1)]


def members_of(hosts: list[str | Member]) -> list[Member]:
    return [Member(host=entry) if isinstance(entry, str) else entry for entry in hosts]


def _require_distinct_labels(hosts: list[str | Member]) -> None:
    if label := first_repeated(member.source_label for member in members_of(hosts)):
        raise ValueError(
            f"'{label}' is in `hosts` twice, so its rows would count twice. "
            "Remove one, or give each its own label"
        )


class LocationQuery(Model):
    property: ShortText
    """The property that holds each location's host."""
    label_property: ShortText | None = None
    where: dict[ShortText, Label] = {}
    """Only locations whose properties have these values."""


class Collection(Model):
    """Give exactly one of `hosts`, `library` and `locations`."""

    hosts: Hosts | None = Field(None, exclude_if=is_none)
    library: Name | None = Field(None, exclude_if=is_none)
    locations: LocationQuery | None = Field(None, exclude_if=is_none)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.hosts, self.library, self.locations].count(None) != 2:
            raise ValueError("Give exactly one of `hosts`, `library` and `locations`")
        _require_distinct_labels(self.hosts or [])
        return self


class LibraryCollection(Document):
    hosts: Hosts

    @model_validator(mode="after")
    def _has_distinct_labels(self) -> Self:
        _require_distinct_labels(self.hosts)
        return self


class Location(Document):
    """A shop, site or tenant. A collection can take its hosts from locations' properties."""

    properties: dict[ShortText, Label] = Field({}, max_length=1000)
