"""Exit codes and output. Data goes to stdout, and all else to stderr."""

import re
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NoReturn

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_RAW_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029]")


class Exit(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    INCOMPLETE = 3
    MISMATCH = 4


def messages() -> Console:
    return Console(stderr=True, soft_wrap=True, highlight=False)


def is_interactive() -> bool:
    return sys.stdout.isatty()


def plain(text: str, style: str = "") -> Text:
    """Users' text stays text: it is neither markup nor an instruction to the terminal."""
    return Text(_CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text), style)


def json_line(text: str) -> str:
    """Escapes the control characters and line breaks that JSON allows in a string."""
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def inform(message: str) -> None:
    messages().print(plain(message, "dim"))


def warn(message: str) -> None:
    messages().print(plain(f"warning: {message}", "yellow"))


def fail(message: str, code: Exit = Exit.FAILURE) -> NoReturn:
    messages().print(plain(message, "red"))
    raise typer.Exit(code)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[Text]], numeric: Sequence[str] = ()
) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:  # folded, since a number that is cut short looks like another
        grid.add_column(
            plain(heading), justify="right" if heading in numeric else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*row)
    return grid


def print_lines(headings: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    """A table on a terminal, and tab-separated lines in a pipe."""
    if is_interactive():
        Console().print(table(headings, [[plain(cell) for cell in line] for line in lines]))
    else:
        for line in lines:
            typer.echo("\t".join(" ".join(plain(cell).plain.split()) for cell in line))
