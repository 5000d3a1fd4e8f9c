"""What is stored beside the documents that a change deletes: tokens, pins and undelivered rows."""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from headrace_catalog.documents.deletion_requests import in_words, rows_held
from headrace_catalog.documents.review.losses.base import Loss, loss
from headrace_catalog.store.documents import Key, reading
from headrace_catalog.store.kinds import PIPELINES, SOURCES, USERS
from headrace_catalog.store.tables import pins, tokens
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.wording import counted
from headrace_shared.state.database import Database


async def of_deletions(
    database: Database, deleted: Collection[Key], *, is_forced: bool
) -> dict[Key, list[Loss]]:
    """Without `force`, a pipeline that holds rows has refused the change already."""
    found: dict[Key, list[Loss]] = defaultdict(list)
    async with reading(database) as store:
        for kind, owner, noun in (
            (USERS, tokens.c.user_name, "token"),
            (USERS, pins.c.user_name, "pinned chart"),
            (SOURCES, pins.c.source_name, "pinned chart"),
        ):
            counts = sa.select(owner, sa.func.count()).group_by(owner)
            for name, count in await store.connection.execute(counts):
                if (kind.path, name) in deleted:
                    message = f"This deletes {counted(count, noun)}."
                    found[kind.path, name].append(
                        loss("access" if noun == "token" else "pins", message)
                    )
        names = await store.names_by_id(PIPELINES)
    names = {id: name for id, name in names.items() if (PIPELINES.path, name) in deleted}
    if is_forced and names:
        for name, message in (await _rows_lost(database, names)).items():
            found[PIPELINES.path, name].append(loss("rows", message))
    return found


async def _rows_lost(database: Database, names_by_id: dict[str, str]) -> dict[str, str]:
    try:
        held = await rows_held(database, names_by_id)
    except Unavailable:
        unknown = (
            "Any undelivered rows and dead letters are deleted. The writer did not count them."
        )
        return dict.fromkeys(names_by_id.values(), unknown)
    return {name: f"This deletes {in_words(rows)}." for name, rows in held.items()}
