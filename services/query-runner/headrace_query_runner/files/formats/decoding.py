"""Detecting the encoding of a CSV or JSON file."""

import codecs
import io
from contextlib import suppress
from pathlib import Path

from bs4.dammit import EncodingDetector

from headrace_shared.core.notices import Code, Notice

_PIECE_BYTES = 65_536
# Python decodes these in pieces only after a byte-order mark, and the detector removes that.
_WITHOUT_MARK = {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}


def read_as_utf8(path: Path, encoding: str | None, notices: list[Notice]) -> bytes:
    """The detector guesses instead of failing, so each guess is reported as a notice."""
    tried = [encoding.lower()] if encoding else ["utf-8", "windows-1252"]
    detector = EncodingDetector(path.read_bytes(), user_encodings=tried)
    first, *others = [mark] if (mark := detector.sniffed_encoding) else tried
    data, read_as, is_exact = _first_reading(detector)
    if read_as != first or not is_exact:
        text = f"The file is not {first}, and was read as {read_as}."
        code = Code.FILE_LAYOUT if is_exact and read_as in others else Code.TWO_LAYOUTS
        notices.append(Notice(code, f"{text} Set `encoding` if that is wrong."))
    return data


def _first_reading(detector: EncodingDetector) -> tuple[bytes, str, bool]:
    """The text, its encoding, and whether every byte was valid in that."""
    for encoding in detector.encodings:
        with suppress(ValueError, LookupError):
            return _recoded(detector.markup, encoding, "strict"), encoding.lower(), True
    encoding = next(each for each in detector.encodings if each != "ascii")
    return _recoded(detector.markup, encoding, "replace"), encoding.lower(), False


def _recoded(data: bytes, encoding: str, errors: str) -> bytes:
    """In pieces, because one emoji makes a Python string take four bytes for every character."""
    "a".encode(encoding)  # refuses a codec that is not for text, such as hex
    name = codecs.lookup(encoding).name
    if name == "utf-8" and data.isascii():
        return data
    pieces = (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
    recoded = io.BytesIO()
    recoded.writelines(
        map(str.encode, codecs.iterdecode(pieces, _WITHOUT_MARK.get(name, name), errors))
    )
    return recoded.getvalue()
