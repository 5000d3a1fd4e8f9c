"""A connection's `allowed_hosts`, indexed so that checking a member does not read them all."""

import ipaddress
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, GetPydanticSchema

from headrace_shared.models.connections.hosts import HostPattern, host_pattern

T = TypeVar("T")

_WILDCARD = re.compile(r"[*?\[\]]")


class AllowList(list[str]):
    """The copies of a connection share it, so it is indexed once for a run. Never change it."""

    def allows_host(self, host: str, port: int, own_port: int) -> bool:
        """`host` is as `plain_host` gives it."""
        indexes = (self._hosts_by_port.get(each) for each in (None, "*", port))
        candidates = (each for index in indexes if index for each in index.candidates(host))
        return any(each.matches(host, port, own_port) for each in candidates)

    def allows_path(self, path: str) -> bool:
        """`path` is as `normpath` gives it."""
        return any(fnmatchcase(path, glob) for glob in self._paths.candidates(path))

    @cached_property
    def _hosts_by_port(self) -> dict[str | int | None, "_HostIndex"]:
        indexes: dict[str | int | None, _HostIndex] = defaultdict(_HostIndex)
        for pattern in map(host_pattern, self):
            port = pattern.port
            indexes[int(port) if port and port != "*" else port].add(pattern)
        return indexes

    @cached_property
    def _paths(self) -> "_GlobIndex[str]":
        index = _GlobIndex[str]()
        for glob in map(posixpath.normpath, self):
            index.add(glob, glob)
        return index


def validated_as(list_type: Any) -> GetPydanticSchema:
    """Annotates an `AllowList` field with the type of list that it is read and written as."""
    return GetPydanticSchema(
        lambda _, build: build(Annotated[list_type, AfterValidator(AllowList)])
    )


class _GlobIndex(Generic[T]):
    """Files each glob under the literal text at its two ends, which any match must have too."""

    def __init__(self) -> None:
        self._by_ends: dict[tuple[str, str], list[T]] = defaultdict(list)
        self._lengths: set[tuple[int, int]] = set()

    def add(self, glob: str, item: T) -> None:
        start, *rest = _WILDCARD.split(glob)
        end = rest[-1] if rest else ""
        self._by_ends[start, end].append(item)
        self._lengths.add((len(start), len(end)))

    def candidates(self, text: str) -> Iterator[T]:
        for start, end in self._lengths:
            yield from self._by_ends.get((text[:start], text[len(text) - end :]), ())


class _HostIndex:
    def __init__(self) -> None:
        self._globs = _GlobIndex[HostPattern]()
        self._networks: dict[object, list[HostPattern]] = defaultdict(list)
        self._prefixes: set[tuple[int, int]] = set()

    def add(self, pattern: HostPattern) -> None:
        if isinstance(pattern.hosts, str):
            self._globs.add(pattern.hosts, pattern)
        else:
            self._networks[pattern.hosts].append(pattern)
            self._prefixes.add((pattern.hosts.version, pattern.hosts.prefixlen))

    def candidates(self, host: str) -> Iterator[HostPattern]:
        yield from self._globs.candidates(host.removesuffix("."))
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return
        for version, length in self._prefixes:
            if version == address.version:
                network = ipaddress.ip_network((address, length), strict=False)
                yield from self._networks.get(network, ())
