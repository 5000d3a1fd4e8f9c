"""Saving and deleting a document, in a draft."""

import re
import secrets
from dataclasses import dataclass
from typing import Any, Literal

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.omitted_fields import with_stored_fields
from headrace_catalog.documents.pipeline_inputs import check_input
from headrace_catalog.documents.references import Reference, references_of
from headrace_catalog.documents.rollups import check_rollups
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import Edit, Key, StoredDocument
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import (
    CHECKS,
    CONNECTIONS,
    KINDS,
    PIPELINES,
    SOURCES,
    STREAMS,
    USERS,
    Kind,
)
from headrace_catalog.store.users import BUILT_IN_ADMIN
from headrace_shared.core.errors import Conflict, Invalid, PreconditionFailed
from headrace_shared.http.routing import require_admin
from headrace_shared.http.validation import has_many_values, validated
from headrace_shared.models.base import NAME_PATTERN, Document
from headrace_shared.models.checks import Check
from headrace_shared.models.pipelines import Pipeline, SourceInput
from headrace_shared.models.sources.source import SourceCopy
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


async def save(
    draft: Draft,
    keyring: Keyring,
    kind: Kind,
    name: str,
    given: Any,
    preconditions: Preconditions,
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
    if document.name not in (None, name):
        raise Invalid.at("name", f"It is not '{name}', as in the path. Leave it out.")
    body, sealed = encryption.split(document, keyring, old.secrets if old else {})
    body["name"] = name
    references = list(references_of(document))
    connections = [each.name for each in references if each.kind is CONNECTIONS]
    await draft.require_write(kind, body, connections)
    for reference in references:
        await _check_reference(draft, reference)
    if isinstance(document, Pipeline):
        await check_input(document, old.body if old else None)

    uses = {(each.kind.path, each.name) for each in references}
    if old is None:
        new = StoredDocument(kind.path, name, secrets.token_hex(8), 1, body, sealed)
        draft.add(Edit("create", new, uses))
        return Saved(new, "create", [])
    if (body, sealed) == (old.body, old.secrets):
        return Saved(old, "keep", [])
    new = StoredDocument(kind.path, name, old.id, old.version + 1, body, sealed)
    await _check_change(draft, kind, old, new)
    fields = _changed_fields(old, new)
    loses_its_schedule = kind is CHECKS and "schedule" in fields and not body["schedule"]
    draft.add(Edit("update", new, uses, fields, ends_work=loses_its_schedule))
    return Saved(new, "update", fields)


async def delete(
    draft: Draft, kind: Kind, name: str, preconditions: Preconditions, *, force: bool
) -> None:
    stored = await _require_write_to(draft, kind, name)
    preconditions.check(stored)
    if uses := await draft.dependents_of(kind, name):
        raise _in_use(f"The {kind.noun} '{name}' is in use", uses)
    if kind is USERS and name == BUILT_IN_ADMIN:
        raise Conflict("The built-in user 'admin' cannot be deleted.")
    draft.add(Edit("delete", stored, ends_work=kind in (STREAMS, CHECKS, PIPELINES), forced=force))


async def _require_write_to(draft: Draft, kind: Kind, name: str) -> StoredDocument:
    stored = await draft.get(kind, name)
    connections = await draft.connections_of(kind, name)
    await draft.require_write(kind, stored.body, connections)
    return stored


def _connections_named_in(kind: Kind, given: Any) -> list[str]:
    """The connections that an unvalidated source or check names."""
    match given:
        case {"sources": dict(sources)} if kind is CHECKS:
            return [
                name for each in sources.values() for name in _connections_named_in(SOURCES, each)
            ]
        case {"connection": str(name)} if re.fullmatch(NAME_PATTERN, name):
            return [name]
    return []


async def _with_copies(draft: Draft, kind: Kind, document: Document) -> Document:
    """Replaces each `copy_of` with the source that it names, and validates the result."""

    async def resolved(source: object) -> object:
        if not isinstance(source, SourceCopy):
            return source
        original = await draft.get(SOURCES, source.copy_of.removeprefix("library/"))
        return {**original.body, "name": None}

    fields = dict(document)
    if isinstance(document, Check):
        fields["sources"] = {name: await resolved(each) for name, each in document.sources.items()}
    elif isinstance(document, Pipeline) and isinstance(document.input, SourceInput):
        given = document.input.model_dump(exclude_unset=True)
        fields["input"] = {**given, "source": await resolved(document.input.source)}
    else:
        return document
    copied: Document = validated(kind.adapter, fields)
    return copied


async def _check_reference(draft: Draft, reference: Reference) -> None:
    if reference.kind is CONNECTIONS:
        found = (await draft.get(CONNECTIONS, reference.name)).body["type"]
        if reference.connection_type not in (None, found):
            raise Invalid.at(
                reference.field,
                f"'{reference.name}' is a {found} connection. "
                f"Name a {reference.connection_type} connection.",
            )
    elif reference.must_exist and not await draft.lookup(reference.kind, reference.name):
        raise Invalid.at(
            reference.field,
            f"There is no {reference.kind.noun} named '{reference.name}'. "
            f"Make it first, with PUT /v1/{reference.kind.path}/{reference.name}.",
            code="unknown_reference",
        )


async def _check_change(draft: Draft, kind: Kind, old: StoredDocument, new: StoredDocument) -> None:
    if kind is USERS and new.name == BUILT_IN_ADMIN and not new.body["admin"]:
        raise Invalid.at("admin", "The built-in user 'admin' stays an admin.")
    old_type = old.body["type"] if kind is CONNECTIONS else None
    loses_its_role = old_type in ("kafka", "tidepool") and new.body["type"] != old_type
    if loses_its_role and (uses := await draft.dependents_of(kind, new.name)):
        raise _in_use(f"'{new.name}' is in use as a {old_type} connection", uses)


def _in_use(what: str, uses: list[Key]) -> Conflict:
    nouns = {kind.path: kind.noun for kind in KINDS}
    named = ", ".join(f"the {nouns[kind]} '{name}'" for kind, name in uses[:MAX_USES_SHOWN])
    more = f" and {len(uses) - MAX_USES_SHOWN} more" if len(uses) > MAX_USES_SHOWN else ""
    return Conflict(f"{what} by {named}{more}. Change or delete those first.", code="in_use")


def _changed_fields(old: StoredDocument, new: StoredDocument) -> list[str]:
    before, after = old.body | old.secrets, new.body | new.secrets
    fields = (before.keys() | after.keys()) - {"secrets_set", "plaintext_use"}
    return sorted(field for field in fields if before.get(field) != after.get(field))


def _matches(header: str, current: StoredDocument | None) -> bool:
    tags = {tag.strip().removeprefix("W/") for tag in header.split(",")}
    return current is not None and not tags.isdisjoint({"*", current.etag})
