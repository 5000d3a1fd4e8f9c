"""A collection's hosts, taken from locations. An unusable location is reported, not dropped."""

from collections.abc import Mapping

from headrace_shared.models.internal.resolved import ResolvedMember
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.members import LocationQuery, Member


def members_from(
    query: LocationQuery, locations: Mapping[str, Mapping[str, str]]
) -> list[ResolvedMember]:
    """`locations` holds each one's properties, by name."""
    host_key, label_key = query.property, query.label_property or query.property
    first_with: dict[tuple[str, str], str] = {}

    def fault(name: str, key: str) -> Failure | None:
        if key not in locations[name]:
            detail = f"The location '{name}' has no property '{key}'. Set it, or narrow `where`."
            return Failure(code="property_missing", detail=detail)
        first = first_with.setdefault((key, locations[name][key]), name)
        if first != name:  # their rows would count twice, or could not be told apart
            detail = f"The locations '{first}' and '{name}' have the same '{key}'. Correct one."
            return Failure(code="duplicate_host", detail=detail)
        return None

    labels = {properties.get(label_key) for properties in locations.values()}
    members = []
    for name, properties in locations.items():
        if query.where.items() <= properties.items():
            label_fault, host_fault = fault(name, label_key), fault(name, host_key)
            own_name = f"locations/{name}" if name in labels else name
            label = own_name if label_fault else properties[label_key]
            error = host_fault or label_fault
            member = None if error else Member(host=properties[host_key], label=label)
            members.append(
                ResolvedMember(
                    label=label, member=member, error=error, has_own_label=not label_fault
                )
            )
    return members
