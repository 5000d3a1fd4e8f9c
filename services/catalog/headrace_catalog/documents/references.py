"""The other documents that a document refers to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from headrace_catalog.store.kinds import COLLECTIONS, CONNECTIONS, GROUPS, STREAMS, VARIABLES, Kind
from headrace_catalog.store.users import User
from headrace_shared.models.base import NAME_PATTERN, Document
from headrace_shared.models.checks import Check
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.pipelines import KafkaInput, Pipeline, SourceInput
from headrace_shared.models.sources.parameters import placeholder_names
from headrace_shared.models.sources.source import Source
from headrace_shared.models.streams.stream import Stream


@dataclass(frozen=True)
class Reference:
    field: str
    kind: Kind
    name: str
    must_exist: bool = True
    connection_type: str | None = None


def references_of(document: Document) -> Iterator[Reference]:
    match document:
        case User() | BaseConnection():
            yield from (Reference("groups", GROUPS, group) for group in document.groups)
        case Source():
            yield from _of_source(document, "")
        case Check():
            for name, source in document.sources.items():
                yield from _of_source(source, f"sources.{name}.")
        case Stream():
            yield _connection("connection", document.connection, "kafka")
        case Pipeline():
            yield _connection("output.connection", document.output.connection, "tidepool")
            if isinstance(document.input, KafkaInput):
                yield _connection("input.connection", document.input.connection, "kafka")
            if isinstance(document.input, SourceInput):
                yield from _of_source(document.input.source, "input.source.")


def variables_in(source: Source) -> set[str]:
    """Includes those in SQL comments, which only a driver can recognise."""
    names = placeholder_names(source.model_dump(exclude={"description", "collection", "inputs"}))
    return {name.removeprefix("vars.") for name in names if name.startswith("vars.")}


def _of_source(source: object, prefix: str) -> Iterator[Reference]:
    assert isinstance(source, Source), "`copy_of` is resolved first"
    if source.connection:
        yield _connection(f"{prefix}connection", source.connection)
    if source.collection and source.collection.library:
        yield Reference(f"{prefix}collection.library", COLLECTIONS, source.collection.library)
    for name in variables_in(source):
        yield Reference(f"{prefix}query", VARIABLES, name, must_exist=False)
    stream = source.query.get("stream") if isinstance(source.query, dict) else None
    if isinstance(stream, str) and re.fullmatch(NAME_PATTERN, stream):
        yield Reference(f"{prefix}query.stream", STREAMS, stream, must_exist=False)


def _connection(field: str, name: str, connection_type: str | None = None) -> Reference:
    return Reference(field, CONNECTIONS, name, connection_type=connection_type)
