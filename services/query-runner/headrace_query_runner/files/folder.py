"""Uploading, listing and removing files. Everything here blocks, so call it in a thread."""

import errno
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from headrace_shared.core.errors import Conflict, Invalid, NotFound, Unavailable
from headrace_shared.models.base import Model

PARTIAL_PREFIX = ".upload-"
_ABANDONED_AFTER_SECONDS = 24 * 3600
_PART_OF_PATH = re.compile(rf"(?!\.\.?$|{re.escape(PARTIAL_PREFIX)})[^\x00-\x1f\\]+")
_MAX_PATH_LENGTH = 1024
_MAX_PARTS = 32


class StoredFile(Model):
    path: str
    """The value to use as a connection's `path`."""
    size_bytes: int
    modified_at: datetime


class Upload:
    """Written to a temporary file and renamed, so a reader sees the old file or the new one."""

    def __init__(self, files_dir: Path, path: str) -> None:
        self._path = path
        with _as_api_errors(path):
            files_dir.mkdir(parents=True, exist_ok=True)
            self._target = _resolve(files_dir, path)
            if self._target.is_dir():
                raise IsADirectoryError
            # The nearest folder that exists, so that a failed upload leaves no new ones.
            folder = next(parent for parent in self._target.parents if parent.exists())
            _remove_abandoned(folder)
            self._partial = folder / f"{PARTIAL_PREFIX}{secrets.token_hex(8)}"
            self._file = self._partial.open("xb")

    def write(self, data: bytes | bytearray) -> None:
        with _as_api_errors(self._path):
            self._file.write(data)

    def finish(self) -> tuple[StoredFile, bool]:
        """Describes the file, and says whether it is new. It is invisible until `publish`."""
        with _as_api_errors(self._path):
            self._file.flush()
            os.fsync(self._file.fileno())
            return _described(self._path, self._partial), not self._target.exists()

    def publish(self) -> None:
        with _as_api_errors(self._path):
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._partial.replace(self._target)

    def close(self) -> None:
        self._partial.unlink(missing_ok=True)
        with suppress(OSError):  # a full disk, which `write` or `finish` has reported
            self._file.close()


def find(files_dir: Path, path: str) -> Path:
    """The file's location. If the file is a link, the link is not followed."""
    with _as_api_errors(path):
        target = _resolve(files_dir, path)
        if not target.is_file():
            raise NotFound.named("file", path)
        return target


def remove(files_dir: Path, path: str) -> None:
    with _as_api_errors(path):
        find(files_dir, path).unlink()


def listing(files_dir: Path, after: str, limit: int) -> list[StoredFile]:
    """In order of path. A link that leads out of the folder is not listed."""
    root = files_dir.resolve()
    paths = (
        Path(folder, name).relative_to(root).as_posix()
        for folder, _, names in os.walk(root)
        for name in names
    )
    found: list[StoredFile] = []
    for path in sorted(path for path in paths if path > after):
        with suppress(Invalid, OSError):
            found.append(_described(path, _resolve(root, path)))
        if len(found) == limit:
            break
    return found


def _resolve(files_dir: Path, path: str) -> Path:
    parts = path.split("/")
    is_plain = all(map(_PART_OF_PATH.fullmatch, parts)) and not re.search("[\ud800-\udfff]", path)
    if not is_plain or len(path) > _MAX_PATH_LENGTH or len(parts) > _MAX_PARTS:
        raise Invalid.at(
            "path",
            f"Give up to {_MAX_PARTS} names joined by '/', such as sales/2026.csv. None may be "
            f"empty, '.' or '..', start with '{PARTIAL_PREFIX}', or hold a backslash or a control "
            "character.",
        )
    root = files_dir.resolve()
    target = Path(os.path.realpath(root.joinpath(*parts[:-1])), parts[-1])
    if not all(each.is_relative_to(root) for each in (target, Path(os.path.realpath(target)))):
        raise Invalid.at(
            "path", "A link leads it out of the files folder.", code="path_not_allowed"
        )
    return target


def _described(path: str, file: Path) -> StoredFile:
    status = file.stat()
    modified_at = datetime.fromtimestamp(status.st_mtime, UTC)
    return StoredFile(path=path, size_bytes=status.st_size, modified_at=modified_at)


def _remove_abandoned(folder: Path) -> None:
    """Removes the temporary files that a killed service left behind."""
    for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            if partial.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                partial.unlink()


@contextmanager
def _as_api_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (IsADirectoryError, NotADirectoryError, FileExistsError):
        raise Conflict(
            f"'{path}' is a folder, or a part of it is a file. Choose another path."
        ) from None
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ELOOP, errno.EILSEQ):
            raise Invalid.at("path", f"{error.strerror}. Choose another path.") from None
        raise Unavailable(
            f"The files folder (HEADRACE_FILES_DIR) cannot be written: {error.strerror}.",
            code="files_not_writable",
        ) from None
