"""Detecting the encoding of a CSV or JSON file."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from headrace_shared.core.notices import Code, Notice


def read_as_utf8(path: Path, encoding: str | None, notices: list[Notice]) -> bytes:
    """UnicodeDammit guesses instead of failing, so each guess is reported as a notice."""
    tried = [encoding.lower()] if encoding else ["utf-8", "windows-1252"]
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=tried)
    first, *others = [mark] if (mark := decoded.detector.sniffed_encoding) else tried
    used = None if decoded.contains_replacement_characters else decoded.original_encoding
    if used != first:
        text = f"The file is not {first}, and was read as {decoded.original_encoding}."
        code = Code.FILE_LAYOUT if used in others else Code.TWO_LAYOUTS
        notices.append(Notice(code, f"{text} Set `encoding` if that is wrong."))
    return (decoded.unicode_markup or "").encode()
