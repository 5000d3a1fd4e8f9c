"""The first guard against writes. It gives a clear refusal; the database then enforces it."""

import re
from collections.abc import Sequence

from headrace_shared.core.errors import Invalid
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.scanner import Syntax

_FIRST_WORD = re.compile(r"[\s(]*+(\w*)")
_NOT_SQL = re.compile("[\x00\ud800-\udfff]")


def one_read(statement: SqlStatement, syntax: Syntax, verbs: Sequence[str]) -> SqlStatement:
    """Raises `Invalid` unless it is one statement that starts with one of `verbs`.

    Returns it without a trailing semicolon or comment, so that it can be used as a subquery.
    """
    if _NOT_SQL.search(statement.query):
        raise Invalid.at("query", "It holds a NUL or a broken Unicode character. Remove it.")
    outline = syntax.outline(statement.query).rstrip("; \t\r\n")
    if ";" in outline:
        raise refusal("A query is one statement. Remove what follows the first semicolon.")
    if first_word(outline) not in verbs:
        raise wrong_start(verbs)
    return SqlStatement(statement.query[: len(outline)], statement.values)


def first_word(outline: str) -> str:
    found = _FIRST_WORD.match(outline)
    return found[1].lower() if found else ""


def wrong_start(verbs: Sequence[str]) -> Invalid:
    return refusal(f"A query only reads. Start it with one of: {', '.join(verbs)}.")


def refusal(message: str) -> Invalid:
    return Invalid.at("query", message, code="not_read_only")
