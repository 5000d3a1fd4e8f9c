"""Builds a source, and its members, from what was typed on the command line."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from headrace_cli.commands.options import NAME, pairs
from headrace_cli.terminal import Exit, fail

Source = dict[str, Any]

PLACE_FIELDS = ("host", "port", "database", "schema", "connection", "label")
TAG_PREFIX = "tags."


@dataclass(frozen=True)
class FleetChanges:
    """The options that apply to a saved source as well as to a query."""

    where: list[str] | None
    combine: bool
    queries: list[str] | None

    def applied_to(self, source: Source) -> Source:
        changes: Source = {"combine": True} if self.combine else {}
        if source.get("inputs") and (self.where or self.combine or self.queries):
            fail(
                "--where, --combine and --query-for do not apply to a join. Set them in an input.",
                Exit.USAGE,
            )
        if self.where:
            changes["collection"] = narrowed(source.get("collection"), self.where)
        if texts := pairs("--query-for", "TYPE=SQL", self.queries):
            by_type = {kind: query(text) for kind, text in texts.items()}
            changes["queries"] = source.get("queries", {}) | by_type
        return source | changes


def query(text: str) -> str | dict[str, Any]:
    """SQL, or the object that some drivers take."""
    return _json_object(text) if _is_json_object(text) else text


def inputs(texts: list[str] | None) -> dict[str, str | Source]:
    named = pairs("--input", "NAME=SOURCE", texts)
    return {name: _nested("--input", text) for name, text in named.items()}


def inline_sources(source: Source) -> Iterator[Source]:
    """The source, and each one that is written out within it."""
    if "copy_of" not in source:
        yield source
    for each in nested_in(source):
        if isinstance(each, dict):
            yield from inline_sources(each)


def nested_in(source: Source) -> list[Any]:
    """Its inputs, and the source that lists its members. The server reports malformed ones."""
    inputs, members = source.get("inputs"), source.get("collection")
    return [
        *(inputs.values() if isinstance(inputs, dict) else []),
        *([members["source"]] if isinstance(members, dict) and members.get("source") else []),
    ]


def host_list(hosts: list[str] | None) -> list[str]:
    return [host.strip() for each in hosts or [] for host in each.split(",") if host.strip()]


def collection(
    hosts: list[str] | None,
    members: list[str] | None,
    hosts_from: str | None,
    locations: str | None,
) -> dict[str, Any] | None:
    is_listed = hosts is not None or members is not None
    if is_listed + (hosts_from is not None) + (locations is not None) > 1:
        fail(
            "Give only one of --hosts (with any --member), --hosts-from and --locations.",
            Exit.USAGE,
        )
    if hosts_from is not None:
        return {"source": _nested("--hosts-from", hosts_from)}
    if locations is not None:
        return {"locations": _location_query(locations)}
    if not is_listed:
        return None
    match host_list(hosts):
        case [only] if only.startswith("library/") and NAME.fullmatch(only.partition("/")[2]):
            if members:
                fail(f"--member cannot add to the saved collection {only}.", Exit.USAGE)
            return {"library": only.partition("/")[2]}
        case entries:
            return {"hosts": [*map(_host, entries), *map(_member, members or [])]}


def narrowed(members: dict[str, Any] | None, where: list[str] | None) -> dict[str, Any] | None:
    """The collection with `--where` added to its own `where`."""
    if not (tags := pairs("--where", "TAG=VALUE", where)):
        return members
    if members is None:
        fail("--where selects among the members of a collection, and there is none.", Exit.USAGE)
    own = members.get("where", {})
    for tag, value in tags.items():
        if own.get(tag, value) != value:
            fail(f"The source has only the members whose {tag} is '{own[tag]}'.", Exit.USAGE)
    return members | {"where": own | tags}


def _nested(option: str, text: str) -> str | Source:
    """`library/NAME`, `CONNECTION:QUERY`, or a whole source as JSON."""
    if _is_json_object(text):
        return _json_object(text)
    if NAME.fullmatch(name := text.removeprefix("library/")):
        return f"library/{name}"
    connection, _, rest = text.partition(":")
    if not (NAME.fullmatch(connection) and rest.strip()):
        fail(
            f"{option} takes a source as library/NAME, as CONNECTION:QUERY, or as a JSON object.",
            Exit.USAGE,
        )
    return {"connection": connection, "query": query(rest)}


def _host(entry: str) -> str | dict[str, Any]:
    with_port = re.fullmatch(r"([^:/]+):(\d+)", entry)
    return {"host": with_port[1], "port": int(with_port[2])} if with_port else entry


def _member(text: str) -> dict[str, Any]:
    fields = _fields("--member", "FIELD=VALUE", text)
    tags = {
        name.removeprefix(TAG_PREFIX): fields.pop(name)
        for name in list(fields)
        if name.startswith(TAG_PREFIX)
    }
    _require_known("--member", fields, (*PLACE_FIELDS, f"{TAG_PREFIX}NAME"))
    return {**fields, "tags": tags}


def _location_query(text: str) -> dict[str, str]:
    fields = _fields("--locations", "FIELD=PROPERTY", text)
    _require_known("--locations", fields, PLACE_FIELDS)
    return {
        "property" if field == "host" else f"{field}_property": name
        for field, name in fields.items()
    }


def _fields(option: str, form: str, text: str) -> dict[str, str]:
    """One line of CSV, so that `"label=Oslo, east"` can hold a comma."""
    try:
        (cells,) = csv.reader([text], skipinitialspace=True, strict=True)
    except csv.Error:
        fail(f"{option} takes one line of {form},… Check its quotes.", Exit.USAGE)
    return pairs(option, form, cells)


def _require_known(option: str, fields: Collection[str], known: Collection[str]) -> None:
    if unknown := [field for field in fields if field not in known]:
        fail(f"{option} has no field '{unknown[0]}'. It has: {', '.join(known)}.", Exit.USAGE)


def _is_json_object(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*"', text))


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except ValueError as error:
        fail(f"The query starts as JSON, but is not: {error}.", Exit.USAGE)
