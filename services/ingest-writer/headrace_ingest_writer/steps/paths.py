"""Editing a JSON object by dotted path. Members that are not on the path keep their text.

As in a mapping, a key that itself contains dots wins over the path.
"""

from collections.abc import Collection

import msgspec
from msgspec import Raw

from headrace_shared.kafka.decoding import DECODE_ERRORS, members_of

Members = dict[str, Raw]

encode = msgspec.json.Encoder().encode


def find(members: Members, path: str) -> Raw | None:
    """None if it is absent."""
    cell = members.get(path)
    if cell is None and (inner := _inner(members, path)):
        return find(inner[1], inner[2])
    return cell


def put(members: Members, path: str, cell: Raw) -> None:
    """Where the path leads through no object, what is left of it becomes one key."""
    if path not in members and (inner := _inner(members, path)):
        head, nested, rest = inner
        put(nested, rest, cell)
        members[head] = Raw(encode(nested))
    else:
        members[path] = cell


def remove(members: Members, path: str) -> None:
    members.pop(path, None)
    if (inner := _inner(members, path)) and find(inner[1], inner[2]) is not None:
        head, nested, rest = inner
        remove(nested, rest)
        members[head] = Raw(encode(nested))


def only(members: Members, paths: Collection[str]) -> Members:
    kept = {}
    for path in paths:
        if path in members:
            kept[path] = members[path]
        elif (inner := _inner(members, path)) and inner[0] not in kept and inner[0] not in paths:
            head, nested, _ = inner
            rests = [each[len(head) + 1 :] for each in paths if each.startswith(f"{head}.")]
            if chosen := only(nested, rests):
                kept[head] = Raw(encode(chosen))
    return kept


def _inner(members: Members, path: str) -> tuple[str, Members, str] | None:
    """The path's first key, the object there, and the rest of the path."""
    head, dot, rest = path.partition(".")
    if not dot or head not in members:
        return None
    try:
        return head, members_of(members[head]), rest
    except DECODE_ERRORS:
        return None
