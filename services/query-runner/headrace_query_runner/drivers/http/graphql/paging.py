"""Finds a GraphQL reply's rows, its next page, and any lists that are incomplete."""

import re
from collections.abc import Iterator
from typing import Any

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.documents.paths import (
    objects_above,
    paths_where,
    rows_at,
    value_at,
)

_SIGN_OF_MORE = re.compile(rb'"hasNextPage"\s*+:\s*+true|"totalCount"')
_BESIDE_ROWS = {"pageInfo", "totalCount", "cursor", "__typename"}
_LISTS = ("nodes", "edges", "items")


def default_rows_path(node: Any) -> str:
    keys = []
    while isinstance(node, dict) and len(fields := node.keys() - _BESIDE_ROWS) == 1:
        (key,) = fields
        if node[key] is not None and not isinstance(node[key], dict | list):
            break
        keys.append(key)
        node = node[key]
    if keys[-1:] == ["edges"] and node and all("node" in (edge or {}) for edge in node):
        keys += ["node"] * (len(node[0].keys() - _BESIDE_ROWS) == 1)
    return ".".join(keys)


def paged_connection(data: Any, rows_path: str) -> dict[str, Any] | None:
    """The object with the `pageInfo` nearest above the rows."""
    keys = rows_path.split(".")
    for depth in range(len(keys), -1, -1):
        match value_at(data, ".".join(keys[:depth])):
            case dict({"pageInfo": {"hasNextPage": _, "endCursor": _}}) as owner:
                return owner
    if not rows_at(data, rows_path):
        return None
    advice = "Select `pageInfo { hasNextPage endCursor }` beside the rows."
    raise HostError("paging_failed", f"The reply has no cursor for `cursor_variable`. {advice}")


def next_cursor(connection: dict[str, Any] | None) -> str | None:
    info = connection["pageInfo"] if connection else {}
    return str(info["endCursor"]) if info.get("hasNextPage") else None


def may_have_more(body: bytes, paged: dict[str, Any] | None) -> bool:
    """A quick test on the raw body, which spares most replies a search of every value."""
    own = (next_cursor(paged) is not None) + ("totalCount" in (paged or {}))
    return len(_SIGN_OF_MORE.findall(body)) > own


def has_unread_rows(data: Any, rows_path: str, paged: dict[str, Any] | None) -> bool:
    """Whether a list on the path to the rows has more items, other than the paged one."""
    above = objects_above(data, rows_path)
    return any(_has_more(each) for each in above if each is not paged)


def unfinished_paths(rows: list[Any], paged: dict[str, Any] | None) -> Iterator[str]:
    """The paths, within the rows, of lists that have more items."""
    return paths_where(rows, lambda node: node is not paged and _has_more(node))


def _has_more(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    lengths = [len(node[key]) for key in _LISTS if isinstance(node.get(key), list)]
    if lengths and type(total := node.get("totalCount")) is int and total > max(lengths):
        return True
    # The flag stands beside the list, or in an object such as `pageInfo` that holds no list.
    infos = [node, *(x for x in node.values() if isinstance(x, dict) and not _holds_list(x))]
    return _holds_list(node) and any(info.get("hasNextPage") is True for info in infos)


def _holds_list(node: dict[str, Any]) -> bool:
    return any(isinstance(value, list) for value in node.values())
