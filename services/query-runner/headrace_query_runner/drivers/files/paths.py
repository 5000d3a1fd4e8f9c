"""Checks that a connection opens only its own files, under the files folder."""

import posixpath
from pathlib import Path
from typing import Protocol

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_shared.models.connections.allow_list import AllowList
from headrace_shared.models.sources.members import Member


class AllowedPaths(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def allowed_hosts(self) -> AllowList: ...


def existing_file(files_dir: Path, path: str) -> Path:
    """Follows links. It touches the disk, so call it off the event loop. Raises `HostError`."""
    try:
        folder = files_dir.resolve()
        found = (folder / path).resolve()
        if not found.is_relative_to(folder):
            raise HostError(
                "path_not_allowed",
                "The path leads out of the files folder. Give a path under HEADRACE_FILES_DIR.",
            )
        if found.is_file():
            return found
    except (OSError, RuntimeError, ValueError):  # a loop of links, or an invalid file name
        pass
    raise Unreachable(
        "file_not_found",
        "There is no such file in the files folder (HEADRACE_FILES_DIR). It must be on the "
        "Headrace server, not on your own machine.",
    )


def named_path(connection: AllowedPaths, member: Member) -> str:
    return posixpath.normpath(member.host or connection.path)


def member_path(connection: AllowedPaths, member: Member) -> str:
    """The path that a member names. Raises `HostError` unless the connection allows it."""
    if member.port or member.database:
        raise HostError(
            "host_not_allowed", "A file has no port or database. Give its path as `host`."
        )
    path = named_path(connection, member)
    if path == posixpath.normpath(connection.path) or connection.allowed_hosts.allows_path(path):
        return path
    raise HostError(
        "host_not_allowed",
        f"'{member.host}' does not match the connection's `allowed_hosts`, so it was not opened. "
        "An admin can add it there.",
    )
