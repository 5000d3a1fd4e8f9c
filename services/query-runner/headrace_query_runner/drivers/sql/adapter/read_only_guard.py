"""For systems with no read-only mode, where a statement can start as a read and then write."""

import re
from collections.abc import Set

from headrace_query_runner.query.read_only_guard import refusal
from headrace_shared.core.errors import Invalid
from headrace_shared.sql.scanner import Syntax

WRITES = frozenset({"into", "overwrite", "update", "delete", "create"})
"""`insert` and `merge` are also functions, but as statements they need `into` or `overwrite`."""

# A number may run into the next word: SQL Server reads `select 1delete t` as two statements.
_TOKEN = re.compile(r"0x[0-9a-f]*|\$?\d+\.?\d*(?:e[+-]?\d*)?|->>|[\w@#][\w@#$]*")
_LONE_RETURN = re.compile(r"\r(?![\r\n]|\Z)")


def refuse_writes(sql: str, syntax: Syntax, writes: Set[str]) -> None:
    if any(kind == "comment" and _LONE_RETURN.search(text) for kind, text in syntax.scan(sql)):
        # Systems disagree on whether it ends a comment, and so on what the code is.
        raise Invalid.at("query", "A comment holds a lone carriage return. End lines with LF.")
    for word in _TOKEN.findall(syntax.outline(sql).lower()):
        if word in writes:
            raise refusal(f"A query only reads, so it cannot hold `{word}`. Quote a name like it.")
