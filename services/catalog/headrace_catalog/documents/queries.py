"""What the queries in a document must pass when it is saved. A stored one opens without this."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import replace

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.store.documents import StoredDocument
from headrace_catalog.store.kinds import CONNECTIONS, Kind
from headrace_shared.core.errors import FieldError
from headrace_shared.http.validation import invalid
from headrace_shared.models.base import Document
from headrace_shared.models.checks.check import Check
from headrace_shared.models.pipelines import Pipeline, SourceInput
from headrace_shared.models.sources.source import LibraryCollection, Source
from headrace_shared.sql.source_rules import Mistake, mistakes_in

MAX_CHARACTERS_WITHOUT_A_THREAD = 10_000


async def check_queries(
    draft: Draft, kind: Kind, document: Document, old: StoredDocument | None
) -> None:
    """A mistake that is stored already is let through, so that it blocks no other edit."""
    mistakes = await _mistakes(draft, dict(_sources(document)))
    if mistakes and old:
        stored = await _mistakes(draft, dict(_sources(kind.adapter.validate_python(old.body))))
        mistakes = [each for each in mistakes if each not in stored]
    if mistakes:
        refusal = invalid(
            [FieldError(field=m.field, message=m.message.rstrip(".")) for m in mistakes]
        )
        refusal.code = mistakes[0].code
        raise refusal


async def _mistakes(draft: Draft, sources: Mapping[str, Source]) -> list[Mistake]:
    found = []
    for prefix, source in sources.items():
        connection = (
            await draft.lookup(CONNECTIONS, source.connection) if source.connection else None
        )
        if source.connection and connection is None:
            continue
        own = mistakes_in(source, connection.body["type"] if connection else None)
        texts = source.query, source.queries, source.summarise, source.normalise, source.filters
        if len(str(texts)) > MAX_CHARACTERS_WITHOUT_A_THREAD:
            own = iter(await asyncio.to_thread(list, own))
        found += [replace(each, field=prefix + each.field) for each in own]
    return found


def _sources(document: object, prefix: str = "") -> Iterator[tuple[str, Source]]:
    """Those that are written out in it, each with what its fields' names start with."""
    match document:
        case Source():
            yield prefix, document
            for place, nested in document.nested():
                yield from _sources(nested, f"{prefix}{place}.")
        case LibraryCollection():
            yield from _sources(document.source, "source.")
        case Check():
            for name, source in document.sources.items():
                yield from _sources(source, f"sources.{name}.")
        case Pipeline(input=SourceInput() as given):
            yield from _sources(given.source, "input.source.")
