"""Reads a table's name as it was typed, and writes names as each engine quotes them. No I/O."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headrace_cli.terminal import Exit, fail

_PART = re.compile(r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`]+')
_NAME = re.compile(rf"(?:{_PART.pattern})(?:\.(?:{_PART.pattern}))*")

# By driver: the marks around a name, and whether a backslash escapes within them.
_ANSI_QUOTES = ('"', '"', False)
_QUOTES = {
    "mysql": ("`", "`", False),
    "databricks": ("`", "`", False),
    "bigquery": ("`", "`", True),
    "clickhouse": ('"', '"', True),
    "sqlserver": ("[", "]", False),
}


class Part(NamedTuple):
    text: str
    is_quoted: bool

    def matches(self, name: str) -> bool:
        return name == self.text if self.is_quoted else name.lower() == self.text.lower()


def parse(text: str) -> list[Part]:
    """The parts of `table`, `schema.table` or `catalog.schema.table`."""
    if not _NAME.fullmatch(text):
        fail(
            f"'{text}' is not a table's name. Write TABLE or SCHEMA.TABLE, with double quotes "
            "around a part that holds a dot or a quote.",
            Exit.USAGE,
        )
    return [
        Part(part[1:-1].replace(part[0] * 2, part[0]), True)
        if part[0] in '"`'
        else Part(part, False)
        for part in _PART.findall(text)
    ]


def quoted(driver: str, *parts: str) -> str:
    opening, closing, has_backslashes = _QUOTES.get(driver, _ANSI_QUOTES)
    if has_backslashes:
        escaped = (part.replace("\\", "\\\\").replace(closing, f"\\{closing}") for part in parts)
    else:
        escaped = (part.replace(closing, closing * 2) for part in parts)
    return ".".join(f"{opening}{part}{closing}" for part in escaped)


def other_spellings(typed: Sequence[Part], listed: Iterable[str]) -> list[tuple[str, ...]]:
    """The names to try if no table has exactly the typed one. They differ from it only in case.

    A listing leaves out the connection's own schema and catalog, so those are tried in each case.
    """
    names = [name.split(".") for name in listed]
    for start in range(len(typed)):
        unlisted, rest = typed[:start], typed[start:]
        found = [
            name for name in names if len(name) == len(rest) and all(map(Part.matches, rest, name))
        ]
        if len(found) > 1:
            choices = " and ".join(quoted("", *name) for name in found)
            fail(f"There are tables named {choices}. Type one exactly.", Exit.USAGE)
        if found:
            spellings = (
                (
                    *(part.text if part.is_quoted else case(part.text) for part in unlisted),
                    *found[0],
                )
                for case in (str, str.lower, str.upper)
            )
            as_typed = tuple(part.text for part in typed)
            return [each for each in dict.fromkeys(spellings) if each != as_typed]
    return []
