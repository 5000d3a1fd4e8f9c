"""A collection's members, taken from locations. An unusable location is reported, not dropped."""

from collections.abc import Hashable, Mapping
from difflib import SequenceMatcher

from pydantic import ValidationError

from headrace_shared.models.internal.resolved import ResolvedMember
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.members import LocationQuery, Member, Tags, has_tags

Locations = Mapping[str, Mapping[str, str]]
"""Each location's properties, by its name."""

# Without one of these a member would be the connection's own database, under a shop's label.
REQUIRED_FIELDS = ("host", "port", "database")
MISSPELLING_RATIO = 0.75


def members_from(query: LocationQuery, locations: Locations, *where: Tags) -> list[ResolvedMember]:
    addresses = _Addresses(query, locations)
    is_host_only = query.address_properties().keys() == {"host"}
    label_key = query.label_property or (query.property if is_host_only else None)
    labels = {each.get(label_key) for each in locations.values()} if label_key else set()
    first_with_label: dict[str, str] = {}

    def label_fault(name: str) -> Failure | None:
        if label_key is None:
            return None
        if label_key not in locations[name]:
            return _missing(name, label_key)
        first = first_with_label.setdefault(locations[name][label_key], name)
        return None if first == name else _duplicate(first, name, f"'{label_key}'")

    members = []
    for name, properties in locations.items():
        if not has_tags(properties, query.where, *where):
            continue
        fault, found = label_fault(name), addresses.member_at(name)
        if label_key and not fault:
            label = properties[label_key]
        else:
            label = f"locations/{name}" if name in labels else name
        error, member = (found, None) if isinstance(found, Failure) else (fault, found)
        if member:
            given = {"label": label, "tags": dict(properties)}
            member = None if error else member.model_copy(update=given)
        members.append(
            ResolvedMember(label=label, member=member, error=error, has_own_label=not fault)
        )
    return members


class _Addresses:
    """Reads each location's address. An absent property is accepted only if it looks intended."""

    def __init__(self, query: LocationQuery, locations: Locations) -> None:
        self._keys = query.address_properties()
        self._locations = locations
        self._in_use = set[str]().union(*locations.values())
        self._misspellings: dict[str, set[str]] = {}
        self._first_at: dict[Hashable, str] = {}

    def member_at(self, name: str) -> Member | Failure:
        properties = self._locations[name]
        fields = {field: properties[key] for field, key in self._keys.items() if key in properties}
        for field, key in self._keys.items():
            if field in fields:
                continue
            if typos := sorted(self._misspellings_of(key) & properties.keys()):
                return _missing(name, key, f"It has '{typos[0]}'. If that is a typo, correct it.")
            if key not in self._in_use:
                return _missing(name, key, "No location has. Set it, or correct the collection.")
            if not fields or (field in REQUIRED_FIELDS and "connection" not in fields):
                return _missing(name, key)
        try:
            member = Member.model_validate(fields)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            key = self._keys[str(error["loc"][0])]
            detail = f"The property '{key}' of the location '{name}' is wrong. {error['msg']}."
            return Failure(code="invalid_member", detail=detail)
        address = member.connection, member.host, member.port, member.database, member.schema_name
        first = self._first_at.setdefault(address, name)
        same = " and ".join(f"'{self._keys[field]}'" for field in fields)
        return member if first == name else _duplicate(first, name, same)

    def _misspellings_of(self, key: str) -> set[str]:
        """Similar names. One that some location has beside `key` is a property of its own."""
        if key not in self._misspellings:
            beside = set[str]().union(*(each for each in self._locations.values() if key in each))
            others = self._in_use - beside - set(self._keys.values())
            self._misspellings[key] = {other for other in others if _is_similar(key, other)}
        return self._misspellings[key]


def _is_similar(key: str, other: str) -> bool:
    matcher = SequenceMatcher(None, key.casefold(), other.casefold())
    return matcher.quick_ratio() >= MISSPELLING_RATIO and matcher.ratio() >= MISSPELLING_RATIO


def _missing(name: str, key: str, advice: str = "Set it, or narrow `where`.") -> Failure:
    detail = f"The location '{name}' has no property '{key}'. {advice}"
    return Failure(code="property_missing", detail=detail)


def _duplicate(first: str, name: str, same: str) -> Failure:
    """Their rows would count twice, or could not be told apart."""
    detail = f"The locations '{first}' and '{name}' have the same {same}. Correct one."
    return Failure(code="duplicate_host", detail=detail)
