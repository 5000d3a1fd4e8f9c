"""A writable connection is for pipelines' outputs only, and a PostgreSQL output needs one."""

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.references import Reference, references_of
from headrace_catalog.store.documents import Key, StoredDocument
from headrace_catalog.store.kinds import CONNECTIONS, KINDS_BY_PATH, PIPELINES
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.sql import takes_no_queries


def check_use(reference: Reference, connection: StoredDocument, old: StoredDocument | None) -> None:
    """`old` is the referring document, as it was before this save."""
    is_writable = connection.body.get("writable")
    if reference.connection_type == "postgres" and not is_writable:
        raise Invalid.at(
            reference.field,
            f"The connection '{reference.name}' is read-only. Name a postgres connection that has "
            '`"writable": true`. Such a connection cannot be queried.',
            code="not_writable",
        )
    # What queried it before it became writable can still be edited or paused. Its runs are refused.
    if reference.connection_type is None and is_writable and not _queries(old, reference.name):
        raise Invalid.at(reference.field, takes_no_queries(reference.name), code="takes_no_queries")


async def stranded_pipelines(draft: Draft, connection: str) -> list[Key]:
    """Those that write to a connection that the draft makes read-only, or of another type."""
    edit = draft.edits.get((CONNECTIONS.path, connection))
    if edit is None or "writable" not in edit.fields or edit.stored.body.get("writable"):
        return []
    uses = await draft.dependents_of(CONNECTIONS, connection)
    pipelines = [await draft.get(PIPELINES, name) for path, name in uses if path == PIPELINES.path]
    return [
        (each.kind, each.name)
        for each in pipelines
        if each.body["output"]["connection"] == connection
    ]


def _queries(stored: StoredDocument | None, connection: str) -> bool:
    if stored is None:
        return False
    document = KINDS_BY_PATH[stored.kind].adapter.validate_python(stored.body)
    return any(
        (each.kind, each.name, each.connection_type) == (CONNECTIONS, connection, None)
        for each in references_of(document)
    )
