"""What happens to one document when definitions are applied."""

from collections.abc import Collection, Iterable
from typing import Literal

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.hidden_fields import redacted
from headrace_catalog.documents.review.differences import Difference, differences
from headrace_catalog.documents.review.losses import documents
from headrace_catalog.documents.review.losses.base import Loss, loss
from headrace_catalog.documents.review.versions import Version
from headrace_catalog.store.kinds import KINDS_BY_PATH
from headrace_shared.models.base import Model


class Change(Model):
    kind: str
    name: str
    action: Literal["create", "update", "keep", "delete"]
    fields: list[str] = []
    """The fields that an update changes."""
    secrets_missing: list[str] = []
    """The secrets that its `secrets_set` names, but that this server has no value for."""
    differences: list[Difference] = []
    """In a dry run, the old and new values."""
    losses: list[Loss] = []
    """In a dry run, what the change would discard."""
    not_compared: list[str] = []
    """In a review, the secrets and hidden fields that were given. Any of them may change."""


async def explained(
    draft: Draft,
    change: Change,
    old: Version,
    new: Version,
    given: Collection[str] = (),
    *,
    compares_hidden: bool = True,
) -> Change:
    """The change with its differences and losses. `given` names the fields that the save gives."""
    kind = KINDS_BY_PATH[change.kind]
    found = list(differences(old, new, compares_hidden=compares_hidden))
    update: dict[str, object] = {"differences": found}
    losses: Iterable[Loss] = ()
    if change.action == "delete":
        losses = documents.of_deletion(kind, old)
    elif change.action != "create" and found:
        is_moved = documents.is_moved(old, new)
        dependents = await draft.dependents_of(kind, change.name) if is_moved else []
        losses = documents.of_update(old, new, given, dependents)
        more = {each.field.partition(".")[0] for each in found if each.field not in change.fields}
        update |= {"action": "update", "fields": sorted({*change.fields, *more})}
    texts = old.hidden_texts() | new.hidden_texts()
    update["losses"] = [loss(each.code, redacted(each.message, texts)) for each in losses]
    return change.model_copy(update=update)
