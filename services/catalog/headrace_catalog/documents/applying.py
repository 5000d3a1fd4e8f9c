"""Saves many documents as one change: all of them, or none."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from headrace_catalog.documents import editing
from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.editing import Preconditions
from headrace_catalog.documents.library_order import library_order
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


class ApplyRequest(Model):
    definitions: Definitions
    """Bodies by kind and name, each as for its own `PUT`."""
    prune: bool = False
    """Also delete the other documents of each kind that is given. For admins."""
    force: bool = False
    """Prune pipelines even if they hold undelivered rows or dead letters, which are lost."""
    dry_run: bool = False

    @property
    def is_large(self) -> bool:
        return self.prune or sum(map(len, self.definitions.values())) > MAX_UNTHROTTLED_DOCUMENTS


class Change(Model):
    kind: str
    name: str
    action: Literal["create", "update", "keep", "delete"]
    fields: list[str] = []
    """The fields that an update changes."""
    secrets_missing: list[str] = []
    """The secrets that its `secrets_set` names, but that this server has no value for."""


class Applied(Model):
    changes: list[Change]


async def apply(draft: Draft, keyring: Keyring, request: ApplyRequest) -> Applied:
    """Raises `Invalid` with every error, except those that an earlier error may have caused."""
    if request.prune:
        require_admin(draft.caller, "prune")
    given: dict[Any, dict[str, Any]] = request.definitions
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
            kind, name = KINDS_BY_PATH[key[0]], key[1]
            save = partial(_save, draft, keyring, kind, name, bodies[key])
            try:
                changes.append(await draft.step(kind, name, save))
            except (Invalid, Forbidden, NotFound, Conflict) as problem:
                failed.add(key)
                may_be_consequence = after_errors or not failed.isdisjoint(needs.get(key, ()))
                if not (may_be_consequence and problem.code in ("not_found", "unknown_reference")):
                    errors += _located(problem, f"definitions.{kind.path}.{name}")
    if errors:
        raise invalid(errors)
    if request.prune:
        changes += await _prune(draft, given, request.force)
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


async def _save(draft: Draft, keyring: Keyring, kind: Kind, name: str, body: Any) -> Change:
    saved = await editing.save(draft, keyring, kind, name, body, Preconditions())
    return Change(
        kind=kind.path,
        name=name,
        action=saved.action,
        fields=saved.changed_fields,
        secrets_missing=encryption.missing(body, saved.stored.secrets),
    )


async def _prune(draft: Draft, given: dict[str, dict[str, Any]], force: bool) -> list[Change]:
    others = [
        (kind.path, name)
        for kind in reversed(KINDS)
        if kind.path in given
        for name in await _others(draft, kind, set(given[kind.path]))
    ]
    together = set(others)
    for path, name in others:
        await draft.pause()
        await editing.delete(
            draft, KINDS_BY_PATH[path], name, Preconditions(), force=force, along_with=together
        )
    return [Change(kind=path, name=name, action="delete") for path, name in others]


async def _others(draft: Draft, kind: Kind, kept: set[str]) -> list[str]:
    if kind is USERS:
        kept = kept | {BUILT_IN_ADMIN}
    listed = [name for name in await draft.stored_names(kind) if name not in kept]
    await draft.load(kind, listed)
    found = [await draft.lookup(kind, name) for name in listed]  # some may just have gone
    others = [each.name for each in found if each and not each.is_from_sign_on]
    await draft.load_dependents(kind, others)
    return others


def _located(problem: Problem, document: str) -> list[FieldError]:
    return [
        FieldError(
            field=document if error.field == "body" else f"{document}.{error.field}",
            message=error.message.rstrip("."),
        )
        for error in problem.errors or [FieldError(field="body", message=problem.detail)]
    ]
