"""All definitions at once, for keeping them in files."""

from headrace_catalog.api.dependencies import TheDatabase, TheEditor, TheKeyring
from headrace_catalog.documents.applying import (
    Applied,
    ApplyRequest,
    Definitions,
    ReviewRequest,
    apply,
)
from headrace_catalog.documents.editor import Editor
from headrace_catalog.documents.review.losses import stored_state
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import reading
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import KINDS
from headrace_shared.core.errors import Conflict
from headrace_shared.core.identity import Caller
from headrace_shared.http.routing import Admin, AnyCaller, public_router, refusals
from headrace_shared.models.base import Model
from headrace_shared.state.database import Database

router = public_router("definitions")


class Export(Model):
    definitions: Definitions


@router.get("/definitions")
async def export_definitions(_admin: Admin, database: TheDatabase, keyring: TheKeyring) -> Export:
    """Returns all definitions, without secrets and without fields that have their default."""
    async with reading(database) as store:
        found = {kind: await store.find(kind) for kind in KINDS}
    definitions = {
        kind.path: {
            each.name: encryption.without_defaults(
                kind.adapter.validate_python(encryption.join(each.body, each.secrets, keyring))
            )
            for each in stored
            if not each.is_from_sign_on
        }
        for kind, stored in found.items()
    }
    return Export(definitions=definitions)


@router.post("/definitions", responses=refusals(Conflict))
async def apply_definitions(
    request: ApplyRequest,
    caller: AnyCaller,
    editor: TheEditor,
    keyring: TheKeyring,
    database: TheDatabase,
) -> Applied:
    """Saves all definitions, or none if one is wrong. Each needs the same rights as its `PUT`."""
    return await _applied(request, caller, editor, keyring, database)


@router.post("/definitions/review", responses=refusals(Conflict))
async def review_definitions(
    request: ReviewRequest,
    caller: AnyCaller,
    editor: TheEditor,
    keyring: TheKeyring,
    database: TheDatabase,
) -> Applied:
    """A dry run that needs no secret, and compares none. A `hidden` value is its `${…}`."""
    return await _applied(request, caller, editor, keyring, database)


async def _applied(
    request: ReviewRequest, caller: Caller, editor: Editor, keyring: Keyring, database: Database
) -> Applied:
    applied = await editor.edit(
        caller,
        lambda draft: apply(draft, keyring, request),
        is_large=request.is_large,
        dry_run=not request.is_stored,
    )
    deleted = {(each.kind, each.name): each for each in applied.changes if each.action == "delete"}
    if deleted and not request.is_stored:
        lost = await stored_state.of_deletions(database, deleted, is_forced=request.force)
        for key, losses in lost.items():
            deleted[key].losses.extend(losses)
    return applied
