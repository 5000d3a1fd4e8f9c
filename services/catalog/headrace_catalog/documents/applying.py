"""Saves many documents as one change: all of them, or none."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, cast

from pydantic import Field, StrictInt, StrictStr

from headrace_catalog.documents import editing
from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.editing import Preconditions
from headrace_catalog.documents.hidden_fields import (
    Path,
    as_links,
    copied_texts,
    hidden_in,
    redacted,
    texts_at,
)
from headrace_catalog.documents.library_order import library_order
from headrace_catalog.documents.review.changes import Change, explained
from headrace_catalog.documents.review.stand_ins import references_among, saved_without_values
from headrace_catalog.documents.review.versions import Version
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import Key
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import CONNECTIONS, FOLLOWED, KINDS, KINDS_BY_PATH, USERS, Kind
from headrace_catalog.store.users import BUILT_IN_ADMIN
from headrace_shared.core.errors import Conflict, FieldError, Forbidden, Invalid, NotFound, Problem
from headrace_shared.http.routing import require_admin
from headrace_shared.http.validation import invalid
from headrace_shared.models.base import Model, Name

MAX_DOCUMENTS_OF_A_KIND = 10_000
MAX_UNTHROTTLED_DOCUMENTS = 20

# The kinds that are saved together, in order.
_STAGES = list(dict.fromkeys(FOLLOWED if kind in FOLLOWED else (kind,) for kind in KINDS))

KindPath = Literal[
    "groups",
    "users",
    "connections",
    "library/collections",
    "library/variables",
    "locations",
    "streams",
    "library/sources",
    "checks",
    "pipelines",
]
Definitions = dict[KindPath, Annotated[dict[Name, Any], Field(max_length=MAX_DOCUMENTS_OF_A_KIND)]]
_HiddenPath = Annotated[list[StrictStr | StrictInt], Field(min_length=3)]


class ReviewRequest(Model):
    has_values: ClassVar[bool] = False
    """False if each hidden value is only its `${…}`."""

    definitions: Definitions
    """Bodies by kind and name, each as for its own `PUT`."""
    prune: bool = False
    """Also delete the other documents of each kind that is given. For admins."""
    force: bool = False
    """Prune pipelines even if they hold undelivered rows or dead letters, which are lost."""
    hidden: list[_HiddenPath] | None = None
    """The values that came from a variable or a file, each as its path under `definitions`:
    `["connections", "shop", "host"]`. No dry run shows them, now or later. By default, an apply
    keeps the fields that were hidden so."""

    @property
    def is_large(self) -> bool:
        return self.prune or sum(map(len, self.definitions.values())) > MAX_UNTHROTTLED_DOCUMENTS

    @property
    def is_stored(self) -> bool:
        return False

    def hidden_by_document(self) -> defaultdict[Key, set[Path]]:
        found = defaultdict(set)
        for kind, name, *path in self.hidden or ():
            found[str(kind), str(name)].add(tuple(path))
        return found


class ApplyRequest(ReviewRequest):
    has_values = True

    dry_run: bool = False
    """Save nothing, and tell each change's `differences` and `losses`."""

    @property
    def is_stored(self) -> bool:
        return not self.dry_run


class Applied(Model):
    changes: list[Change]


async def apply(draft: Draft, keyring: Keyring, request: ReviewRequest) -> Applied:
    """Raises `Invalid` with every error, except those that an earlier error may have caused."""
    if request.prune:
        require_admin(draft.caller, "prune")
    given: dict[Any, dict[str, Any]] = request.definitions
    hidden = request.hidden_by_document()
    changes, errors, failed = [], list[FieldError](), set[Key]()
    for kinds in _STAGES:
        after_errors = bool(errors)
        for kind in kinds:
            await draft.load(kind, given.get(kind.path, {}))
        bodies = {
            (k.path, name): body for k in kinds for name, body in given.get(k.path, {}).items()
        }
        needs = await library_order(draft, bodies) if kinds is FOLLOWED else {}
        for key in filter(bodies.__contains__, needs or bodies):
            stated = None if request.hidden is None else hidden[key]
            try:
                changes.append(await _change(draft, keyring, request, key, stated))
            except (Invalid, Forbidden, NotFound, Conflict) as problem:
                failed.add(key)
                may_be_consequence = after_errors or not failed.isdisjoint(needs.get(key, ()))
                if not (may_be_consequence and problem.code in ("not_found", "unknown_reference")):
                    texts = await copied_texts(draft, bodies[key])
                    texts |= texts_at(bodies[key], hidden[key] if request.has_values else ())
                    errors += _located(problem, f"definitions.{'.'.join(key)}", texts)
    if errors:
        raise invalid(errors)
    if request.prune:
        changes += await _prune(draft, keyring, request)
    await _require_outputs_writable(draft)
    return Applied(changes=changes)


async def _require_outputs_writable(draft: Draft) -> None:
    errors = []
    for name in draft.updated(CONNECTIONS):
        try:
            await editing.require_outputs_writable(draft, name)
        except Conflict as problem:
            errors += _located(problem, f"definitions.{CONNECTIONS.path}.{name}")
    if errors:
        raise invalid(errors)


async def _change(
    draft: Draft, keyring: Keyring, request: ReviewRequest, key: Key, hidden: set[Path] | None
) -> Change:
    kind, name = KINDS_BY_PATH[key[0]], key[1]
    body = request.definitions[cast(KindPath, kind.path)][name]
    old, was_hidden = await draft.lookup(kind, name), await hidden_in(draft, kind, name)
    if not request.has_values:
        hidden = references_among(body, hidden or ())

    async def save(given: Any) -> editing.Saved:
        await draft.pause()
        return await editing.save(draft, keyring, kind, name, given, Preconditions(), hidden)

    if request.has_values:
        saved, skipped = await draft.step(kind, name, partial(save, body)), list[str]()
    else:
        saved, skipped = await saved_without_values(save, body, hidden or (), old, keyring)
    if saved.action == "keep" and saved.hidden != was_hidden:
        draft.hidden_links[key] = as_links(saved.hidden)
    change = Change(
        kind=kind.path,
        name=name,
        action=saved.action,
        fields=saved.changed_fields,
        secrets_missing=encryption.missing(body, saved.stored.secrets),
        not_compared=skipped,
    )
    if request.is_stored or (saved.action == "keep" and saved.hidden >= was_hidden):
        return change
    versions = Version.of(old, was_hidden, keyring), Version.of(saved.stored, saved.hidden, keyring)
    return await explained(draft, change, *versions, body, compares_hidden=request.has_values)


async def _prune(draft: Draft, keyring: Keyring, request: ReviewRequest) -> list[Change]:
    given: dict[Any, dict[str, Any]] = request.definitions
    others = [
        (kind.path, name)
        for kind in reversed(KINDS)
        if kind.path in given
        for name in await _others(draft, kind, set(given[kind.path]))
    ]
    together, changes = set(others), []
    for path, name in others:
        await draft.pause()
        kind, change = KINDS_BY_PATH[path], Change(kind=path, name=name, action="delete")
        if not request.is_stored:
            hidden = await hidden_in(draft, kind, name)
            old = Version.of(await draft.lookup(kind, name), hidden, keyring)
            change = await explained(draft, change, old, Version())
        await editing.delete(
            draft, kind, name, Preconditions(), force=request.force, along_with=together
        )
        changes.append(change)
    return changes


async def _others(draft: Draft, kind: Kind, kept: set[str]) -> list[str]:
    if kind is USERS:
        kept = kept | {BUILT_IN_ADMIN}
    listed = [name for name in await draft.stored_names(kind) if name not in kept]
    await draft.load(kind, listed)
    found = [await draft.lookup(kind, name) for name in listed]  # some may just have gone
    others = [each.name for each in found if each and not each.is_from_sign_on]
    await draft.load_dependents(kind, others)
    return others


def _located(
    problem: Problem, document: str, hidden_texts: Collection[str] = ()
) -> list[FieldError]:
    return [
        FieldError(
            field=document if error.field == "body" else f"{document}.{error.field}",
            message=redacted(error.message.rstrip("."), hidden_texts),
        )
        for error in problem.errors or [FieldError(field="body", message=problem.detail)]
    ]
