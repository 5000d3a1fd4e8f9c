"""Finds the connections that use a file, before it is deleted. It blocks: call it in a thread."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.files.paths import member_path
from headrace_shared.core.errors import Conflict
from headrace_shared.models.internal.resolved import NamedFiles
from headrace_shared.models.sources.members import Member

USES_NAMED = 20
# SQLite and DuckDB keep their write-ahead logs and journals beside the database.
_LOG_SUFFIXES = ("-wal", "-shm", "-journal", ".wal")
_MAX_LINKS = 40


def require_unused(files_dir: Path, file: Path, connections: Iterable[NamedFiles]) -> None:
    uses = [use for each in connections if (use := _use_of(file, each, files_dir))]
    if uses:
        more = f" and {len(uses) - USES_NAMED:,} more" if len(uses) > USES_NAMED else ""
        raise Conflict(
            f"The file is used by the connection{'s' * (len(uses) > 1)} "
            f"{', '.join(uses[:USES_NAMED])}{more}. First change or delete whatever refers to it.",
            code="in_use",
        )


def _use_of(file: Path, named: NamedFiles, files_dir: Path) -> str | None:
    if _needs(files_dir / named.path, file):
        return f"'{named.connection}'"
    for document, hosts in named.members.items():
        if any(_needs(files_dir / path, file) for path in _allowed(named, hosts)):
            return f"'{named.connection}' (in {document})"
    return None


def _allowed(named: NamedFiles, hosts: Iterable[str]) -> Iterator[str]:
    for host in hosts:
        with suppress(HostError):
            yield member_path(named, Member(host=host))


def _needs(path: Path, file: Path) -> bool:
    """Whether opening `path` goes through `file`, which may be a link."""
    with suppress(OSError, ValueError):  # an invalid file name
        opened = os.path.realpath(path)
        logs = (Path(opened + suffix) for suffix in _LOG_SUFFIXES if file.name.endswith(suffix))
        return any(_is_same(each, file) for each in (Path(opened), *_links_from(path), *logs))
    return False


def _links_from(path: Path) -> Iterator[Path]:
    for _ in range(_MAX_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if not path.is_symlink():
            return
        yield path
        path = path.parent / path.readlink()


def _is_same(place: Path, file: Path) -> bool:
    """Compares inodes, as a file system may ignore case. A second hard link would survive."""
    if place == file:
        return True
    with suppress(OSError):
        status = place.lstat()
        return status.st_nlink == 1 and os.path.samestat(status, file.lstat())
    return False
