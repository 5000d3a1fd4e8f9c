"""`${NAME}` and `${file:PATH}` in a definitions file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from headrace_shared.core.secret_files import SecretFileError, read_secret

REFERENCE = re.compile(
    r"\$(?P<escape>\$*)\{(?:file:(?P<path>[^{}\0]*)|(?P<name>\w+)(?P<default>:?[-?+=][^{}]*)?)\}"
)


class Filled(str):
    """Text with a part from a variable or a file. It may be a secret, whatever its field."""

    references: Sequence[str]

    @classmethod
    def of(cls, text: str, references: Sequence[str]) -> Self:
        filled = cls(text)
        filled.references = references
        return filled


class BadReference(Exception):
    pass


@dataclass(frozen=True)
class Filler:
    environment: Mapping[str, str] | None
    """None leaves each reference as it is written, so that no variable and no file is read."""
    folder: Path = Path()
    """What a path is relative to."""

    def filled(self, text: str) -> str:
        """Raises `BadReference`."""
        references = [found[0] for found in REFERENCE.finditer(text) if not found["escape"]]
        result = REFERENCE.sub(self._value, text)
        return Filled.of(result, references) if references else result

    def _value(self, found: re.Match[str]) -> str:
        name, path = found["name"], found["path"]
        if found["escape"]:
            return found[0][1:]
        if found["default"]:
            raise BadReference(f"A variable takes no default. Write ${{{name}}} alone.")
        if not (name or path.strip()):
            raise BadReference("Name the file, as in ${file:secrets/password}.")
        if self.environment is None:
            return found[0]
        if path:
            try:
                return read_secret(self.folder / path.strip())
            except SecretFileError as error:
                raise BadReference(f"{error}.") from None
        if name not in self.environment:
            raise BadReference(f"{name} is not set. Set it, or write ${found[0]} for text.")
        return self.environment[name]


def escaped(text: str) -> str:
    """Text that reads back as itself, whatever the environment holds."""
    return REFERENCE.sub(lambda found: f"${found[0]}", text)


def filled_values(
    value: Any, path: tuple[str | int, ...] = ()
) -> Iterator[tuple[tuple[str | int, ...], Filled]]:
    """Each with the keys and list positions that lead to it."""
    if isinstance(value, Filled):
        yield path, value
    elif isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from filled_values(each, (*path, step))
