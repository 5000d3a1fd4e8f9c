"""All definitions at once, for keeping them in files."""

from headrace_catalog.api.dependencies import TheDatabase, TheEditor, TheKeyring
from headrace_catalog.documents.applying import Applied, ApplyRequest, Definitions, apply
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import reading
from headrace_catalog.store.kinds import KINDS
from headrace_shared.core.errors import Conflict
from headrace_shared.http.routing import Admin, AnyCaller, public_router, refusals
from headrace_shared.models.base import Model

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
    request: ApplyRequest, caller: AnyCaller, editor: TheEditor, keyring: TheKeyring
) -> Applied:
    """Saves all definitions, or none if one is wrong. Each needs the same rights as its `PUT`."""
    return await editor.edit(
        caller,
        lambda draft: apply(draft, keyring, request),
        is_large=request.is_large,
        dry_run=request.dry_run,
    )
