"""Saving and deleting a document, in a draft."""

import re
import secrets
from collections.abc import Collection, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from headrace_catalog.documents import users, writable
from headrace_catalog.documents.conditions import check_expect
from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.hidden_fields import Path, as_links, hidden_after_saving
from headrace_catalog.documents.message_formats import check_format
from headrace_catalog.documents.nesting import Library
from headrace_catalog.documents.omitted_fields import with_stored_fields
from headrace_catalog.documents.pipeline_inputs import check_input, check_steps
from headrace_catalog.documents.queries import check_queries
from headrace_catalog.documents.references import Reference, references_of
from headrace_catalog.documents.rollups import check_rollups
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import AUTHOR, Edit, Key, StoredDocument
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import (
    CHECKS,
    CONNECTIONS,
    FOLLOWED,
    KINDS_BY_PATH,
    PIPELINES,
    STREAMS,
    USERS,
    Kind,
)
from headrace_catalog.store.source_bodies import sources_in
from headrace_catalog.store.users import BUILT_IN_ADMIN
from headrace_shared.core.errors import Conflict, Invalid, NotFound, PreconditionFailed
from headrace_shared.http.routing import require_admin
from headrace_shared.http.validation import has_many_values, validated
from headrace_shared.models.base import NAME_PATTERN, Document
from headrace_shared.models.checks.check import Check
from headrace_shared.models.pipelines import Pipeline, SourceInput
from headrace_shared.models.sources.source import MAX_SOURCES_IN_A_RUN, LibraryCollection, Source
from headrace_shared.models.streams.stream import Stream

MAX_USES_SHOWN = 5


@dataclass(frozen=True)
class Preconditions:
    if_match: str | None = None
    if_none_match: str | None = None

    def check(self, current: StoredDocument | None) -> None:
        if self.if_match and not _matches(self.if_match, current):
            raise PreconditionFailed("It has changed since you read it. Read it again, then edit.")
        if self.if_none_match and _matches(self.if_none_match, current):
            raise PreconditionFailed("It exists already. Choose another name.")


@dataclass(frozen=True)
class Saved:
    stored: StoredDocument
    action: Literal["create", "update", "keep"]
    changed_fields: list[str]
    hidden: set[Path]


async def save(
    draft: Draft,
    keyring: Keyring,
    kind: Kind,
    name: str,
    given: Any,
    preconditions: Preconditions,
    hidden: Collection[Path] | None = None,
) -> Saved:
    """Saving what is there already changes nothing, and leaves no trace in the audit log."""
    if kind.admins_only_write:  # first, so that the reply does not reveal if the name exists
        require_admin(draft.caller, f"save a {kind.noun}")
    old = await draft.lookup(kind, name)
    if old:
        await _require_write_to(draft, kind, name)
    preconditions.check(old)

    if not draft.caller.admin and has_many_values(given):  # validating may take a second
        await draft.require_write(kind, {"schedule": None}, _connections_named_in(kind, given))
    document = await _with_copies(draft, kind, with_stored_fields(keyring, kind, given, old))
    if isinstance(document, Stream):
        await check_rollups(document)
    if isinstance(document, Check):
        await check_expect(document, "expect")
    if document.name not in (None, name):
        raise Invalid.at("name", f"It is not '{name}', as in the path. Leave it out.")
    body, sealed = encryption.split(document, keyring, old.secrets if old else {})
    body["name"] = name
    uses = await _checked_uses(draft, kind, document, body, old)
    if isinstance(document, Pipeline):
        await check_input(document, old.body if old else None)
        await check_steps(document)
    await check_queries(draft, kind, document, old)
    await check_format(document, old.body if old else None)
    hidden = await hidden_after_saving(draft, kind, given, body, hidden)
    uses |= as_links(hidden)

    if old is None:
        new = StoredDocument(kind.path, name, secrets.token_hex(8), 1, body, sealed)
        draft.add(Edit("create", new, uses))
        return Saved(new, "create", [], hidden)
    if (body, sealed) == (old.body, old.secrets):
        return Saved(old, "keep", [], hidden)
    new = StoredDocument(kind.path, name, old.id, old.version + 1, body, sealed)
    await _check_change(draft, kind, old, new)
    fields = _changed_fields(old, new)
    loses_its_schedule = kind is CHECKS and "schedule" in fields and not body["schedule"]
    draft.add(Edit("update", new, uses, fields, ends_work=loses_its_schedule))
    return Saved(new, "update", fields, hidden)


async def delete(
    draft: Draft,
    kind: Kind,
    name: str,
    preconditions: Preconditions,
    *,
    force: bool,
    along_with: Set[Key] = frozenset(),
) -> None:
    """`along_with` is deleted in the same change, so its uses do not count."""
    stored = await _require_write_to(draft, kind, name)
    preconditions.check(stored)
    uses = [key for key in await draft.dependents_of(kind, name) if key not in along_with]
    if uses := await users.blocking(draft, uses):
        raise await _in_use(draft, f"The {kind.noun} '{name}' is in use", uses)
    if kind is USERS and name == BUILT_IN_ADMIN:
        raise Conflict("The built-in user 'admin' cannot be deleted.")
    draft.add(Edit("delete", stored, ends_work=kind in (STREAMS, CHECKS, PIPELINES), forced=force))


async def require_outputs_writable(draft: Draft, connection: str) -> None:
    """Call it after all of a change's edits, as they may also move or delete the pipelines."""
    if stranded := await writable.stranded_pipelines(draft, connection):
        raise await _in_use(draft, f"'{connection}' is in use as a writable connection", stranded)


async def _checked_uses(
    draft: Draft, kind: Kind, document: Document, body: dict[str, Any], old: StoredDocument | None
) -> set[Key]:
    """The document's links. What they name must exist, and the caller needs the rights to it."""
    references = list(references_of(document))
    connections = [each.name for each in references if each.kind is CONNECTIONS]
    await draft.require_write(kind, body, connections)
    for reference in references:
        if (reference.kind, reference.name) != (kind, body["name"]):  # a circle is refused below
            await _check_reference(draft, reference, old)
    await _library(draft).check_limits(kind, body["name"], body)
    uses = {(each.kind.path, each.name) for each in references}
    if draft.caller.admin:
        return uses
    await draft.require_write(kind, body, await draft.connections_reached(kind, body, uses))
    return uses | {(AUTHOR, draft.caller.user)}


async def _require_write_to(draft: Draft, kind: Kind, name: str) -> StoredDocument:
    stored = await draft.get(kind, name)
    if not draft.caller.admin:
        uses = await draft.uses_of(kind, name)
        connections = await draft.connections_reached(kind, stored.body, uses)
        await draft.require_write(kind, stored.body, connections)
    return stored


def _connections_named_in(kind: Kind, given: Any) -> list[str]:
    """The connections that the sources of an unvalidated document name."""
    sources = islice(sources_in(kind, given), MAX_SOURCES_IN_A_RUN)
    named = (each.get("connection") for each in sources if isinstance(each, dict))
    return [name for name in named if isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)]


def _library(draft: Draft) -> Library:
    async def fetch(kind: Kind, name: str) -> StoredDocument:
        await draft.pause()
        return await draft.get(kind, name)

    return Library(fetch, "body")


async def _with_copies(draft: Draft, kind: Kind, document: Document) -> Document:
    """Replaces each `copy_of` with the source that it names, and validates the result."""
    library, fields = _library(draft), dict(document)
    match document:
        case Source():
            return await library.source_with_copies(document)
        case LibraryCollection():
            return await library.collection_with_copies(document)
        case Check(sources=sources):
            fields["sources"] = {
                name: await library.source_with_copies(each) for name, each in sources.items()
            }
        case Pipeline(input=SourceInput() as given):
            source = await library.source_with_copies(given.source)
            fields["input"] = given.model_dump(exclude_unset=True) | {"source": source}
        case _:
            return document
    copied: Document = validated(kind.adapter, fields)
    return copied


async def _check_reference(draft: Draft, reference: Reference, old: StoredDocument | None) -> None:
    if reference.kind is CONNECTIONS:
        connection = await draft.get(CONNECTIONS, reference.name)
        found = connection.body["type"]
        if reference.connection_type not in (None, found):
            raise Invalid.at(
                reference.field,
                f"'{reference.name}' is a {found} connection. "
                f"Name a {reference.connection_type} connection.",
            )
        writable.check_use(reference, connection, old)
    elif reference.must_exist and not await draft.lookup(reference.kind, reference.name):
        raise Invalid.at(
            reference.field,
            f"There is no {reference.kind.noun} named '{reference.name}'. Create it first.",
            code="unknown_reference",
        )
    elif reference.kind in FOLLOWED:  # one that the caller cannot see may name any connection
        await draft.get(reference.kind, reference.name)


async def _check_change(draft: Draft, kind: Kind, old: StoredDocument, new: StoredDocument) -> None:
    if kind is USERS and new.name == BUILT_IN_ADMIN and not new.body["admin"]:
        raise Invalid.at("admin", "The built-in user 'admin' stays an admin.")
    old_type = old.body["type"] if kind is CONNECTIONS else None
    loses_its_role = old_type in ("kafka", "tidepool") and new.body["type"] != old_type
    if loses_its_role and (uses := await draft.dependents_of(kind, new.name)):
        raise await _in_use(draft, f"'{new.name}' is in use as a {old_type} connection", uses)


async def _in_use(draft: Draft, what: str, uses: list[Key]) -> Conflict:
    """Names only what the caller may see."""
    named = []
    for path, name in uses[:MAX_USES_SHOWN]:
        kind = KINDS_BY_PATH[path]
        try:
            await draft.get(kind, name)
            named.append(f"the {kind.noun} '{name}'")
        except NotFound:
            named.append(f"a {kind.noun} that you cannot see")
    more = f" and {len(uses) - MAX_USES_SHOWN} more" if len(uses) > MAX_USES_SHOWN else ""
    return Conflict(
        f"{what} by {', '.join(named)}{more}. Change or delete those first.", code="in_use"
    )


def _changed_fields(old: StoredDocument, new: StoredDocument) -> list[str]:
    before, after = old.body | old.secrets, new.body | new.secrets
    fields = (before.keys() | after.keys()) - {"secrets_set", "plaintext_use"}
    return sorted(field for field in fields if before.get(field) != after.get(field))


def _matches(header: str, current: StoredDocument | None) -> bool:
    tags = {tag.strip().removeprefix("W/") for tag in header.split(",")}
    return current is not None and not tags.isdisjoint({"*", current.etag})
