"""Quotes and brackets that do not pair up. It finds only those that every server would refuse."""

import re

from headrace_shared.sql.scanner import Syntax

# A server's settings decide what a backslash escapes, and whether a lone CR ends a comment.
_DEPENDS_ON_THE_SERVER = re.compile(r"\\|\r(?!\n)")
# Outside quotes, these may belong to a kind of string or comment that the scanner does not know.
_UNKNOWN_TOKEN = re.compile(r"[`$#]|//|/\*|\*/")
_BRACKET = re.compile(r"[()]")


def unclosed(sql: str, syntax: Syntax) -> str | None:
    """What is wrong, if that is certain."""

    def line(position: int) -> int:
        return sql.count("\n", 0, position) + 1

    outline = syntax.outline(sql + "\n;")  # an open quote takes the semicolon too
    if _DEPENDS_ON_THE_SERVER.search(sql) or _UNKNOWN_TOKEN.search(outline):
        return None
    if outline[-1] in "'\"":
        start = len(outline.rstrip(outline[-1]))
        return f"The quote on line {line(start)} is never closed. Check the quotes up to there."
    opened = []
    for bracket in _BRACKET.finditer(outline):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif opened:
            opened.pop()
        else:
            return f"The `)` on line {line(bracket.start())} closes no `(`."
    return f"The `(` on line {line(opened[-1])} is never closed." if opened else None
