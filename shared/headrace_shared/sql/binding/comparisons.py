"""What a placeholder is compared with, judged by the words around it."""

import re

# What comes before a placeholder is matched backwards, on the reversed text.
_OPERATOR_BEFORE = re.compile(
    r"""\s*+(?:
        (?P<in> [\s',]*+\(\s*+ni(?:\s++ton)?\b )
        | (?P<between> neewteb(?:\s++ton)?\b )
        | \(\s*+(?:yna|lla)\b
        | morf\s++tcnitsid\s++(?:ton\s++)?si\b
        | = | < | >< | >(?![->\#@])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_OPERATOR_AFTER = re.compile(r"\s*+(?:=|<|>|!=)")
_UP_TO_NEXT_OPERAND = {
    "in": re.compile(r"\s*+,[\s',]*+"),
    "between": re.compile(r"\s*+and\s*+", re.IGNORECASE),
}
_WORD_BEFORE = re.compile(r'[\s=<>!)\]]{0,99}+([\w"]{0,200})')
_WORD_AFTER = re.compile(r'[\s=<>!(]{0,99}+(?:[\w"]{1,200}+\.){0,3}+([\w"]{0,200})')


class Comparisons:
    def __init__(self, sql: str, outline: str) -> None:
        self._sql = sql
        self._outline = outline
        self._reversed = outline[::-1]
        self._last: tuple[str | None, int, str] = (None, 0, "")
        """The previous placeholder's operator (only `in` or `between`), end and other operand."""

    def other_side(self, start: int, end: int) -> str | None:
        """The other operand's name, or None if not compared. Call it from left to right."""
        kind, last_end, word = self._last
        self._last = (None, end, "")
        if kind and _UP_TO_NEXT_OPERAND[kind].fullmatch(self._outline, last_end, start):
            self._last = (kind if kind == "in" else None, end, word)
            return word
        length = len(self._sql)
        if operator := _OPERATOR_BEFORE.match(self._reversed, length - start):
            first, last = _span(_WORD_BEFORE, self._reversed, operator.end())
            word = self._word(length - last, length - first)
            self._last = (operator.lastgroup, end, word)
            return word
        if operator := _OPERATOR_AFTER.match(self._outline, end):
            return self._word(*_span(_WORD_AFTER, self._outline, operator.end()))
        return None

    def _word(self, start: int, end: int) -> str:
        return self._sql[start:end].strip('"').lower()


def _span(word: re.Pattern[str], text: str, position: int) -> tuple[int, int]:
    found = word.match(text, position)
    return found.span(1) if found else (position, position)
