"""An unsaved pipeline, checked by saving it in a draft that is never stored."""

import secrets
from typing import Any

from headrace_catalog.documents import editing
from headrace_catalog.documents.drafts import Draft
from headrace_catalog.resolve.connections import decrypted
from headrace_catalog.store import encryption
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import CONNECTIONS, PIPELINES
from headrace_shared.models.internal.resolved import ResolvedPipeline
from headrace_shared.models.pipelines import KafkaInput, Pipeline


async def unsaved_pipeline(
    keyring: Keyring, body: dict[str, Any], draft: Draft
) -> ResolvedPipeline:
    # Under a new name, since an edit of a saved pipeline is spared some checks.
    name, given = secrets.token_hex(16), body | {"name": None}
    saved = await editing.save(draft, keyring, PIPELINES, name, given, editing.Preconditions())
    stored = encryption.join(saved.stored.body, saved.stored.secrets, keyring)
    pipeline = Pipeline.model_validate(stored | {"name": None})
    names = [pipeline.output.connection]
    if isinstance(pipeline.input, KafkaInput):
        names.append(pipeline.input.connection)
    connections = {each: decrypted(await draft.get(CONNECTIONS, each), keyring) for each in names}
    return ResolvedPipeline(pipeline=pipeline, connections=connections)
