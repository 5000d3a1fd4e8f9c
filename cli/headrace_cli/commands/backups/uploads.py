"""Copies the files folder into a backup, and out of one."""

import os
import resource
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from headrace_cli.commands.backups.archive import FileEntry, Reader, Writer, sync_folder
from headrace_cli.commands.backups.errors import Refused
from headrace_query_runner.files.folder import PARTIAL_PREFIX
from headrace_shared.core.settings import MB

LOST_AND_FOUND = "lost+found"  # at the top of a volume, and only root can read it
MOST_KEPT_OPEN = 10_000  # macOS allows few more
SPARE_DESCRIPTORS = 100


class OpenFiles:
    """An upload replaces a file by renaming another, so one that is open keeps its content."""

    def __init__(self, folder: Path) -> None:
        self.warnings: set[str] = set()
        self._root = folder.resolve()
        self._descriptors: dict[str, int | None] = {}
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        allowed = max(soft, min(hard, MOST_KEPT_OPEN + SPARE_DESCRIPTORS))
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        self._room = allowed - SPARE_DESCRIPTORS

    def __contains__(self, path: str) -> bool:
        return path in self._descriptors

    def __len__(self) -> int:
        return len(self._descriptors)

    def open_all(self) -> None:
        """Again, it adds new files and versions. A file that was deleted meanwhile stays."""
        for path in self._paths():
            earlier = self._descriptors.get(path)
            if earlier is None and self._room <= 0:
                self._descriptors[path] = None
                continue
            with suppress(FileNotFoundError):
                self._descriptors[path] = os.open(self._root / path, os.O_RDONLY)
                if earlier is None:
                    self._room -= 1
                else:
                    os.close(earlier)

    def copy_to(self, archive: Writer) -> list[FileEntry]:
        entries = []
        for path in sorted(self._descriptors):
            descriptor = self._descriptors.pop(path)
            if descriptor is None:
                descriptor = os.open(self._root / path, os.O_RDONLY)
            with os.fdopen(descriptor, "rb") as file:
                before = os.fstat(file.fileno())
                with archive.new_file(path) as member:
                    shutil.copyfileobj(file, member, MB)
                if os.fstat(file.fileno()).st_mtime_ns != before.st_mtime_ns:
                    self.warnings.add(f"Another program changed {path} while it was being copied.")
            entries.append(FileEntry(path, before.st_mtime_ns))
        return entries

    def close(self) -> None:
        for descriptor in self._descriptors.values():
            if descriptor is not None:
                os.close(descriptor)

    def _paths(self) -> Iterator[str]:
        if not self._root.exists():
            return
        for folder, folders, names in os.walk(self._root, onerror=self._raise):
            links = (name for name in folders if Path(folder, name).is_symlink())
            for file in (Path(folder, name) for name in (*names, *links)):
                path = file.relative_to(self._root).as_posix()
                if file.name.startswith(PARTIAL_PREFIX):
                    continue
                is_inside = Path(os.path.realpath(file)).is_relative_to(self._root)
                if (readable := path.encode(errors="replace").decode()) != path:
                    self.warnings.add(f"{readable} is left out, as its name is not UTF-8.")
                elif is_inside and file.is_file():
                    yield path
                elif os.path.lexists(file):
                    self.warnings.add(f"{path} is left out, as it is not a file in the folder.")

    def _raise(self, error: OSError) -> None:
        if Path(error.filename) != self._root / LOST_AND_FOUND:
            raise error


def check_paths(entries: Sequence[FileEntry]) -> None:
    for entry in entries:
        if "\0" in entry.path or {"", ".", ".."}.intersection(entry.path.split("/")):
            raise Refused(f"The backup's file {entry.path!r} would be outside the files folder.")


def restore_files(archive: Reader, folder: Path) -> None:
    """The folder is empty, so no link can lead out of it."""
    for entry in archive.manifest.files:
        target = folder / entry.path
        target.parent.mkdir(parents=True, exist_ok=True)
        with archive.file(entry.path) as member, target.open("xb") as file:
            shutil.copyfileobj(member, file, MB)
            file.flush()
            os.utime(target, ns=(entry.modified_ns, entry.modified_ns))
            os.fsync(file.fileno())
    for each, _, _ in os.walk(folder):
        sync_folder(Path(each))
