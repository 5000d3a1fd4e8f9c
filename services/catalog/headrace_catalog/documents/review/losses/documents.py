"""The losses that a document's two versions show."""

from collections.abc import Collection, Iterator, Sequence

from headrace_catalog.documents.review.losses import checks, pipelines, streams
from headrace_catalog.documents.review.losses.base import Loss, loss
from headrace_catalog.documents.review.versions import Version
from headrace_catalog.store.documents import Key
from headrace_catalog.store.kinds import PIPELINES, STREAMS, Kind
from headrace_catalog.store.users import User
from headrace_shared.core.wording import counted
from headrace_shared.models.checks.check import Check
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.sources.source import LibraryCollection
from headrace_shared.models.streams.stream import Stream

_DELETED_WITH_IT: dict[type, Loss] = {
    Check: loss(
        "check_history", "The check's history, acceptances and stored differences are deleted."
    ),
    Stream: loss("rollup_history", "The stream's window and its rollups' history are erased."),
    Pipeline: loss("rows", "The pipeline's status and its cursors are deleted."),
}


def of_update(
    old: Version, new: Version, given: Collection[str], dependents: Sequence[Key]
) -> Iterator[Loss]:
    """`given` names the fields that the save gives."""
    if omitted := [f for f in old.short_body if f not in new.short_body and f not in given]:
        fields = ", ".join(omitted)
        yield loss(
            "omitted_fields", f"What the definition omits goes back to its default: {fields}."
        )
    yield from _of_secrets(old, new)
    before, after = old.document, new.document
    match before:
        case BaseConnection():
            yield from _of_grants(before, after)
            if is_moved(old, new):
                yield from _of_moving(dependents)
        case User():
            yield from _of_user(before, after)
        case LibraryCollection():
            yield from _of_members(before, after)
        case Check():
            yield from checks.losses(before, after)
        case Stream():
            yield from streams.losses(before, after)
        case Pipeline():
            yield from pipelines.losses(before, after)


def of_deletion(kind: Kind, old: Version) -> Iterator[Loss]:
    yield loss("definition", f"The {kind.noun} is in none of the files, and is deleted.")
    yield from _of_secrets(old, Version())
    if isinstance(old.document, BaseConnection):
        yield from _of_grants(old.document, None)
    if state := _DELETED_WITH_IT.get(type(old.document)):
        yield state


def is_moved(old: Version, new: Version) -> bool:
    """Whether it is a Kafka connection that gets other servers."""
    servers = old.body.get("bootstrap_servers")
    return servers is not None and servers != new.body.get("bootstrap_servers")


def _of_secrets(old: Version, new: Version) -> Iterator[Loss]:
    removed = [
        each for each in old.body.get("logins", {}) if each not in new.body.get("logins", {})
    ]
    yield from (loss("secrets", f"This deletes the login of {label}.") for label in removed)
    covered = {f"logins.{label}.password" for label in removed}
    for name in sorted(old.secrets.keys() - new.secrets.keys() - covered):
        yield loss("secrets", f"This deletes the saved secret '{name}'.")


def _of_grants(before: BaseConnection, after: BaseConnection | None) -> Iterator[Loss]:
    for group, access in before.groups.items():
        if (after.groups.get(group) if after else None) not in (access, "query"):
            yield loss("access", f"The group {group} loses `{access}` on this connection.")


def _of_moving(dependents: Sequence[Key]) -> Iterator[Loss]:
    if names := ", ".join(name for path, name in dependents if path == STREAMS.path):
        text = "Changing the servers empties the windows of this connection's streams"
        yield loss("window", f"{text}: {names}.")
    if names := ", ".join(name for path, name in dependents if path == PIPELINES.path):
        text = "If the servers are another cluster, its pipelines stop at a gap"
        yield loss("rows", f"{text}: {names}.")


def _of_user(before: User, after: User) -> Iterator[Loss]:
    if before.admin and not after.admin:
        yield loss("access", "The user is no longer an admin.")
    if left := ", ".join(group for group in before.groups if group not in after.groups):
        yield loss("access", f"The user loses the access of these groups: {left}.")


def _of_members(before: LibraryCollection, after: LibraryCollection) -> Iterator[Loss]:
    if before.hosts and after.hosts is None:
        hosts = counted(len(before.hosts), "host")
        yield loss("members", f"The query replaces the saved list of {hosts}.")
    if before.source and not after.source:
        yield loss("members", "The list replaces the saved query.")
