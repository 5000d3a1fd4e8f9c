"""Finds and reads the definitions files that a command is given."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from headrace_cli.terminal import fail

MAX_FILE_MB = 16


def contents(paths: list[Path], *, follows_links: bool = True) -> Iterator[tuple[str, bytes]]:
    for path in paths:
        for file in _yaml_files(path) if path.is_dir() else [path]:
            if not follows_links and file.resolve() != Path(os.path.normpath(file.absolute())):
                fail(f"{file} is reached by a symbolic link, and --skip-secrets follows none.")
            try:
                with sys.stdin.buffer if str(file) == "-" else file.open("rb") as reading:
                    content = reading.read(MAX_FILE_MB * 2**20 + 1)
            except OSError as error:
                fail(f"{file}: {error.strerror}.")
            if len(content) > MAX_FILE_MB * 2**20:
                fail(f"{file} is over {MAX_FILE_MB} MB. Apply it in parts.")
            yield str(file), content


def _yaml_files(folder: Path) -> list[Path]:
    def is_hidden(file: Path) -> bool:
        return any(part.startswith(".") for part in file.relative_to(folder).parts)

    found = (file for file in folder.rglob("*") if file.suffix.lower() in (".yaml", ".yml"))
    return sorted(file for file in found if not is_hidden(file))
