"""Tells a statement's code from its strings, quoted names and comments, in one pass."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

Kind = Literal["code", "string", "name", "comment"]

_COMMENT_EDGE = re.compile(r"/\*|\*/")


def quoted(quote: str, *, backslash_escapes: bool = False) -> str:
    """The pattern of a quoted token. One that is never closed takes the rest of the text."""
    plain = rf"[^{quote}\\]++|\\.?" if backslash_escapes else rf"[^{quote}]++"
    return rf"{quote}(?:{plain}|{quote}{quote})*+{quote}?"


def quoted_name(name: str) -> str:
    """A table's or a column's name in standard SQL, whatever characters it holds."""
    return '"' + name.replace('"', '""') + '"'


class Piece(NamedTuple):
    kind: Kind
    text: str


@dataclass(frozen=True)
class Syntax:
    """Regular expressions for the tokens in which code is only text. The defaults are ANSI's."""

    string: str = quoted("'")
    name: str = quoted('"')
    line_comment: str = r"--[^\n]*"
    block_comment_start: str = r"/\*"
    comments_nest: bool = False

    @functools.cached_property
    def _token(self) -> re.Pattern[str]:
        return re.compile(
            f"(?P<string>{self.string})|(?P<name>{self.name})"
            f"|(?P<comment>{self.line_comment})|(?P<block>{self.block_comment_start})",
            re.DOTALL,
        )

    def scan(self, sql: str) -> Iterator[Piece]:
        """The pieces, joined, are the text again."""
        position = 0
        while token := self._token.search(sql, position):
            if token.start() > position:
                yield Piece("code", sql[position : token.start()])
            if token.lastgroup == "block":
                position = self._end_of_comment(sql, token.end())
                yield Piece("comment", sql[token.start() : position])
            else:
                position = token.end()
                yield Piece(cast(Kind, token.lastgroup), token[0])
        if position < len(sql):
            yield Piece("code", sql[position:])

    def outline(self, sql: str) -> str:
        """The text at its own length, with comments as spaces and quoted tokens as quote marks."""
        filler = {"comment": " ", "string": "'", "name": '"'}
        return "".join(
            text if kind == "code" else filler[kind] * len(text) for kind, text in self.scan(sql)
        )

    def _end_of_comment(self, sql: str, position: int) -> int:
        if not self.comments_nest:
            end = sql.find("*/", position)
            return len(sql) if end < 0 else end + 2
        depth = 1
        for edge in _COMMENT_EDGE.finditer(sql, position):
            depth += 1 if edge[0] == "/*" else -1
            if depth == 0:
                return edge.end()
        return len(sql)
