"""Takes connections' addresses and logins out of errors, as only admins may see them."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Self

from headrace_query_runner.fetch.members import SelectedMember
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.results import Failure

ADDRESS_FIELDS = ("url", "base_url", "account", "path", "host", "port", "database", "user")

_WORD = re.compile(r"\w+")
_AFTER_NO_WORD = re.compile(r"(?<!\w)")


class HiddenFields:
    """Replaces the value of each such field with its name, as in `[host]`."""

    def __init__(self, connections: Sequence[Mapping[str, Any]], labels: Iterable[str]) -> None:
        # Text that the reader already sees stays: hiding it would show that it is a field's value.
        public = {each[field] for each in connections for field in ("name", "type")} | set(labels)
        logins = [login for each in connections for login in each.get("logins", {}).values()]
        bastions = [each["ssh"] for each in connections if each.get("ssh")]
        self._stand_ins = {
            str(each[name]): f"[{prefix}{name}]"
            for prefix, places in (("ssh.", bastions), ("", connections), ("", logins))
            for each in places
            for name in ADDRESS_FIELDS
            if each.get(name) and str(each[name]) not in public
        }
        self._lengths = sorted({len(value) for value in self._stand_ins}, reverse=True)

    @classmethod
    def of_connection(cls, connection: BaseConnection, name: str, caller: Caller) -> Self:
        return cls([] if caller.admin else [connection.without_secrets() | {"name": name}], [])

    @classmethod
    def of_members(cls, members: Sequence[SelectedMember], caller: Caller) -> Self:
        # Most members share one object, which may hold thousands of logins.
        distinct = {} if caller.admin else {id(each.connection): each for each in members}
        connections = [
            each.connection.without_secrets() | {"name": each.connection_name}
            for each in distinct.values()
        ]
        return cls(connections, (each.label for each in members))

    def in_failure(self, failure: Failure, kept: Set[str] = frozenset()) -> Failure:
        return Failure(code=failure.code, detail=self.in_text(failure.detail, kept))

    def in_text(self, text: str, kept: Set[str] = frozenset()) -> str:
        """Looks up whole words, longest first. One regex for thousands of logins would try each."""
        parts: list[str] = []
        done = 0
        for boundary in _AFTER_NO_WORD.finditer(text):
            if (start := boundary.start()) < done:
                continue
            for length in self._lengths:
                value = text[start : start + length]
                if value in self._stand_ins and not _WORD.match(text, start + len(value)):
                    shown = value if value.lower() in kept else self._stand_ins[value]
                    parts += text[done:start], shown
                    done = start + len(value)
                    break
        return "".join(parts) + text[done:]
