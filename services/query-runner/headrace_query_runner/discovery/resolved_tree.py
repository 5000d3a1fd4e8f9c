"""Finding and replacing the member queries in a resolved source, join or check."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeVar, cast

from headrace_shared.models.internal.resolved import (
    MemberQuery,
    ResolvedCheck,
    ResolvedJoin,
    ResolvedMember,
    ResolvedSource,
    ResolvedTargets,
)
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.parameters import Values

Resolved: TypeAlias = ResolvedTargets | ResolvedJoin | ResolvedCheck
R = TypeVar("R", bound=Resolved)

_NOT_LISTED = Failure(
    code="member_not_listed",
    detail="The member query is not complete, and did not list this host. Run it again.",
)


@dataclass(frozen=True)
class QueriedFleet:
    targets: ResolvedTargets
    query: MemberQuery
    values: Values
    """The run's values, and the defaults of the sources that hold the query."""
    reference: str | None
    """Where it is saved, if it is."""


def queried_fleets(
    resolved: Resolved, values: Values, reference: str | None = None
) -> Iterator[QueriedFleet]:
    """Not those within member queries, which are found when those are run."""
    if isinstance(resolved, ResolvedSource | ResolvedJoin):
        parameters = resolved.source.parameters.items()
        values = {name: each.default for name, each in parameters if each.has_default} | values
        reference = resolved.reference or reference
    if isinstance(resolved, ResolvedTargets) and resolved.member_query:
        yield QueriedFleet(resolved, resolved.member_query, values, reference)
    for name, part in _parts(resolved).items():
        yield from queried_fleets(part, values, reference and f"{reference}/inputs/{name}")


def has_member_queries(resolved: Resolved) -> bool:
    return any(queried_fleets(resolved, {}))


def host_count(resolved: Resolved, listed_for: Callable[[ResolvedTargets], int]) -> int:
    """Of its largest run. A join's inputs add up, but each side of a check is a run of its own."""
    if isinstance(resolved, ResolvedTargets):
        return listed_for(resolved) if resolved.member_query else len(resolved.members or ())
    counts = (host_count(part, listed_for) for part in _parts(resolved).values())
    return max(counts) if isinstance(resolved, ResolvedCheck) else sum(counts)


def replace_fleets(resolved: R, change: Callable[[ResolvedTargets], ResolvedTargets]) -> R:
    if isinstance(resolved, ResolvedTargets):
        return cast(R, change(resolved))
    parts = {name: replace_fleets(each, change) for name, each in _parts(resolved).items()}
    field = "sources" if isinstance(resolved, ResolvedCheck) else "inputs"
    return cast(R, resolved.model_copy(update={field: parts}))


def with_unlisted_hosts(resolved: R, wanted: Collection[str]) -> R:
    """A host of `only_hosts` is a mistake only once every list is complete. Until then it fails."""
    known = set(_labels(resolved))
    unlisted = [
        ResolvedMember(label=label, member=None, error=_NOT_LISTED)
        for label in dict.fromkeys(wanted)
        if label not in known
    ]

    def add(fleet: ResolvedTargets) -> ResolvedTargets:
        if not fleet.member_query or (fleet.listing and fleet.listing.is_complete):
            return fleet
        return fleet.model_copy(update={"members": [*(fleet.members or ()), *unlisted]})

    return replace_fleets(resolved, add)


def _labels(resolved: Resolved) -> Iterator[str]:
    if isinstance(resolved, ResolvedTargets):
        yield from (each.label for each in resolved.members or ())
    for part in _parts(resolved).values():
        yield from _labels(part)


def _parts(resolved: Resolved) -> Mapping[str, ResolvedSource | ResolvedJoin]:
    if isinstance(resolved, ResolvedTargets):
        return {}
    return resolved.sources if isinstance(resolved, ResolvedCheck) else resolved.inputs
