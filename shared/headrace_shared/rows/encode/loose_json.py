"""What Python and DuckDB write and accept as JSON, made into JSON."""

import re

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(-?)\b(nan|inf(?:inity)?)\b|(,)(?=\s*+[\]}])', re.I)


def mend_json(text: str) -> str:
    """Quote bare NaN and Infinity as the API spells them, and drop trailing commas."""
    return _TOKEN.sub(_mend, text)


def _mend(token: re.Match[str]) -> str:
    sign, word, trailing_comma = token.groups()
    if word:
        return '"NaN"' if word.lower() == "nan" else f'"{sign}Infinity"'
    return "" if trailing_comma else token[0]
