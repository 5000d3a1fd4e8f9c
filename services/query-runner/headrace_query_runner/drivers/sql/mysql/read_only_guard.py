"""For a server with no read-only session, where the statement's text must show that it reads."""

import re

from headrace_query_runner.query.read_only_guard import refusal
from headrace_shared.core.errors import Invalid
from headrace_shared.sql.scanner import Syntax

# A number ends before a letter, as in `1e0into`. A word after a dot is a name.
_TOKEN = re.compile(r"\d+\.?\d*(?:e[-+]?\d+)?|\.[^\W\d]\w*+|(?:insert|replace)\s*+\(|[\w$]++")
_WRITES = {"insert", "replace", "update", "delete", "into", "nextval", "setval"}
_CODE_IN_A_COMMENT = re.compile(r"/\*[a-z]?!", re.IGNORECASE)
_ESCAPED_QUOTE = re.compile(r"""(?<!\\)\\(?:\\\\)*+['"]""")


def refuse_writes(sql: str, syntax: Syntax) -> None:
    """Raises `Invalid` at a word that writes, and wherever one could hide from the scanner."""
    if _CODE_IN_A_COMMENT.search(sql):
        raise refusal("The server would run what stands in /*! */. Write it outside the comment.")
    if _ESCAPED_QUOTE.search(sql):  # where such a string ends depends on the server's sql_mode
        raise Invalid.at("query", "Write a quote inside a string twice, not after a backslash.")
    for token in _TOKEN.findall(syntax.outline(sql).lower()):
        if token in _WRITES:
            raise refusal(
                f"A query only reads, so it cannot hold `{token}`. If that is a name, put it in "
                "backticks."
            )
