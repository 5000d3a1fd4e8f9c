"""The backup file: a ZIP archive whose comment is the SHA-256 of everything before it.

`manifest.json` lists the rest. `tables/NAME` is a series of MessagePack chunks of rows, each after
its length. `files/PATH` is a file of the files folder. Later releases must go on reading this.
"""

import hashlib
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec

from headrace_cli.commands.backups.errors import Refused
from headrace_shared.core.settings import MB
from headrace_shared.state.copying import Chunk

FORMAT = 1
MANIFEST = "manifest.json"
MARK = b"Headrace backup, SHA-256 "
DIGEST_LENGTH = 64
LENGTH_BYTES = 8


class TableEntry(msgspec.Struct):
    name: str
    columns: list[str]


class ServiceEntry(msgspec.Struct):
    revision: str
    """Of its last migration."""
    tables: list[TableEntry]


class FileEntry(msgspec.Struct):
    path: str
    modified_ns: int


class Heading(msgspec.Struct):
    """The part of the manifest that no later format may change."""

    format: int
    version: str


class Manifest(Heading):
    taken_at: datetime
    services: dict[str, ServiceEntry]
    files: list[FileEntry]
    service_key_check: str | None
    """See `keys.check_of`. None if the backup was taken without that key."""
    has_files_folder: bool = True


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add_table(self, name: str, chunks: Iterable[Chunk]) -> int:
        """Returns the number of rows."""
        count = 0
        with self._archive.open(f"tables/{name}", "w", force_zip64=True) as member:
            for chunk in chunks:
                packed = msgspec.msgpack.encode(chunk)
                member.write(len(packed).to_bytes(LENGTH_BYTES))
                member.write(packed)
                count += len(chunk)
        return count

    def new_file(self, path: str) -> IO[bytes]:
        return self._archive.open(f"files/{path}", "w", force_zip64=True)

    def add_manifest(self, manifest: Manifest) -> None:
        self._archive.writestr(MANIFEST, msgspec.json.encode(manifest))


class Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        text = archive.read(MANIFEST)
        if (heading := msgspec.json.decode(text, type=Heading)).format > FORMAT:
            raise from_a_later_release(heading)
        self.manifest = msgspec.json.decode(text, type=Manifest)

    def table(self, name: str) -> Iterator[Chunk]:
        with self._archive.open(f"tables/{name}") as member:
            while length := member.read(LENGTH_BYTES):
                yield msgspec.msgpack.decode(member.read(int.from_bytes(length)), type=Chunk)

    def file(self, path: str) -> IO[bytes]:
        return self._archive.open(f"files/{path}")


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears once it is whole and on disk. Only its owner can read it."""
    if path.exists() and not _may_be_replaced(path):
        raise Refused(f"{path} exists and is not a Headrace backup. Choose another name.")
    if not path.parent.is_dir():
        raise Refused(f"There is no folder {path.parent}.")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".headrace-", suffix=".partial")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.comment = MARK + bytes(DIGEST_LENGTH)
                yield Writer(archive)
            file.write(_digest(file))
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """Checks every byte first."""
    with path.open("rb") as file:
        if not _has_mark(file):
            raise Refused(f"{path} is not a Headrace backup, or it has been cut short.")
        if _digest(file) != file.read():
            raise Refused(f"{path} has been damaged or altered: its checksum does not match.")
        try:
            with zipfile.ZipFile(file) as archive:
                yield Reader(archive)
        except (zipfile.BadZipFile, msgspec.DecodeError, KeyError) as error:
            raise Refused(f"{path} is not a valid Headrace backup: {error}") from error


def from_a_later_release(heading: Heading) -> Refused:
    return Refused(
        f"This backup is from a later Headrace than this one. It was taken with {heading.version}. "
        "Upgrade, and then restore it."
    )


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _may_be_replaced(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _has_mark(file) or not path.stat().st_size  # as `mktemp` makes it


def _has_mark(file: IO[bytes]) -> bool:
    file.seek(max(file.seek(0, os.SEEK_END) - DIGEST_LENGTH - len(MARK), 0))
    return file.read(len(MARK)) == MARK


def _digest(file: IO[bytes]) -> bytes:
    """Leaves the file at the place of the digest."""
    left, digest = file.seek(-DIGEST_LENGTH, os.SEEK_END), hashlib.sha256()
    file.seek(0)
    while block := file.read(min(left, MB)):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()
