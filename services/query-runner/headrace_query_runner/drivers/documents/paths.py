"""Dotted paths into a JSON document: `meta.next`, `data.-1.id`, `@odata.nextLink`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from headrace_query_runner.drivers.base import HostError

KEYS_SHOWN = 20
ABSENT: Any = object()

_INDEX = re.compile(r"-?[0-9]{1,9}")


def value_at(node: Any, path: str) -> Any:
    """Gives `ABSENT` if the path is not found. A path through a list gives a list of values."""
    while path and node is not None:
        if isinstance(node, dict):
            key, path = _step(node, path)
            node = node.get(key, ABSENT)
        elif not isinstance(node, list):
            return ABSENT
        elif _INDEX.fullmatch(first := path.partition(".")[0]):
            index, path = int(first), path[len(first) + 1 :]
            node = node[index] if -len(node) <= index < len(node) else None
        else:
            found = [value_at(item, path) for item in node]
            if found and all(each is ABSENT for each in found):
                return ABSENT
            return [None if each is ABSENT else each for each in found]
    return node


def rows_at(node: Any, path: str) -> list[Any]:
    """A list gives its items, an object one row, and null no rows. Nested lists are flattened."""
    if node is None:
        return []
    if not path:
        return node if isinstance(node, list) else [node]
    if isinstance(node, list):
        if _INDEX.fullmatch(first := path.partition(".")[0]):
            return rows_at(value_at(node, first), path[len(first) + 1 :])
        return [row for item in node for row in rows_at(item, path)]
    members = node if isinstance(node, dict) else {}
    key, rest = _step(members, path)
    if key not in members:
        keys = ", ".join(list(members)[:KEYS_SHOWN]) or "none"
        cause = f"`rows_path` names '{key}', but the reply's keys there are: '{keys}'."
        raise HostError("query_failed", cause)
    return rows_at(members[key], rest)


@dataclass(frozen=True)
class Listing:
    """The first list on the path to the rows, which is the one that an API pages."""

    holders: list[dict[str, Any]]
    """The objects around it, outermost first."""
    key: str
    items: list[Any] | None
    is_picked: bool
    """The path takes one item of an outer list."""
    is_within_row: bool = False
    """The path leads to one object, and this is the longest list in it."""


def listing_at(node: Any, path: str) -> Listing:
    holders, key, is_picked = [], "", False
    while path:
        if isinstance(node, dict):
            holders.append(node)
            key, path = _step(node, path)
            node = node.get(key)
        elif isinstance(node, list) and _INDEX.fullmatch(first := path.partition(".")[0]):
            node, path = value_at(node, first), path[len(first) + 1 :]
            holders, is_picked = [], True
        else:
            break
    if isinstance(node, dict):
        lists = [value for value in node.values() if isinstance(value, list)]
        return Listing([node], key, max(lists, key=len, default=None), is_picked, True)
    items = node if isinstance(node, list) else [] if node is None else None
    return Listing(holders, key, items, is_picked)


def objects_above(node: Any, path: str) -> Iterator[dict[str, Any]]:
    """Every object that the path passes through, also within lists."""
    if isinstance(node, dict) and path:
        yield node
        key, rest = _step(node, path)
        yield from objects_above(node.get(key), rest)
    elif isinstance(node, list) and path:
        if _INDEX.fullmatch(first := path.partition(".")[0]):
            node, path = [value_at(node, first)], path[len(first) + 1 :]
        for item in node:
            yield from objects_above(item, path)


def paths_where(documents: list[Any], holds: Callable[[Any], bool]) -> Iterator[str]:
    """The distinct paths of matching values. A path stops at a list, and is empty for the root."""

    def paths(node: Any, keys: tuple[str, ...]) -> Iterator[str]:
        if holds(node):
            yield ".".join(keys)
        elif isinstance(node, dict):
            for key, item in node.items():
                yield from paths(item, (*keys, key))
        elif isinstance(node, list) and any(any(True for _ in paths(x, ())) for x in node):
            yield ".".join(keys)

    yield from dict.fromkeys(path for document in documents for path in paths(document, ()))


def overlap(path: str, other: str) -> bool:
    """Whether one path equals or contains the other."""
    return not path or f"{path}.".startswith(f"{other}.") or f"{other}.".startswith(f"{path}.")


def _step(members: dict[str, Any], path: str) -> tuple[str, str]:
    """The next key, which may have dots of its own, and the rest of the path."""
    end = len(path)
    while path[:end] not in members and (dot := path.rfind(".", 0, end)) >= 0:
        end = dot
    return path[:end], path[end + 1 :]
