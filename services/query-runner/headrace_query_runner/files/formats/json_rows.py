"""Finds the rows of a JSON or JSON Lines file. They stay raw text, so no digits are lost."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import pyarrow as pa

from headrace_query_runner.files.formats.decoding import read_as_utf8
from headrace_query_runner.files.formats.json_columns import columns_in, raw_texts, typed_table
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import JsonConnection
from headrace_shared.sandbox import UnreadableFile

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_MAX_KEYS_LISTED = 50
_MAX_SEARCH_DEPTH = 3
_EMPTY_LIST = re.compile(rb"\[\s*\]")
_VALUES = msgspec.json.Decoder(msgspec.Raw)


def read(path: Path, options: JsonConnection, notices: list[Notice]) -> pa.Table:
    # Each stage is a copy of the file, so each is freed after the next.
    columns = columns_in(_rows(path, options, notices), options, notices)
    return typed_table(columns, options, notices)


def _rows(path: Path, options: JsonConnection, notices: list[Notice]) -> pa.ChunkedArray:
    documents = _documents(read_as_utf8(path, options.encoding, notices))
    rows_path = options.rows_path
    if rows_path is None and len(documents) == 1 and path.suffix.lower() not in _LINES_SUFFIXES:
        rows_path = _only_list_of_objects(documents[0], notices)
    rows = [row for document in documents for row in _rows_in(document, rows_path)]
    del documents
    if not rows:
        known = "those of `column_types`" if options.column_types else "unknown"
        notices.append(Notice(Code.NO_ROWS, f"The file has no rows, so its columns are {known}."))
    return raw_texts(rows)


def _documents(data: bytes) -> list[msgspec.Raw]:
    if not data or data.isspace():
        raise UnreadableFile("The file is empty. Export it again.")
    try:
        return _VALUES.decode_lines(data)
    except msgspec.DecodeError as error:
        reason, _, position = str(error).removesuffix(")").partition(" (byte ")
        line = data.count(b"\n", 0, int(position) if position else len(data.rstrip())) + 1
        raise UnreadableFile(
            f"Line {line:,} of the file is not valid JSON ({reason}). Correct it, or export the "
            "file again."
        ) from None


def _members(document: msgspec.Raw) -> dict[str, msgspec.Raw]:
    is_object = memoryview(document)[0] == ord("{")
    return msgspec.json.decode(document, type=dict[str, msgspec.Raw]) if is_object else {}


def _elements(document: msgspec.Raw) -> list[msgspec.Raw] | None:
    is_array = memoryview(document)[0] == ord("[")
    return msgspec.json.decode(document, type=list[msgspec.Raw]) if is_array else None


def _only_list_of_objects(document: msgspec.Raw, notices: list[Notice]) -> str | None:
    """A saved API reply has its rows under a key such as `data`."""
    members = _members(document)
    paths = list(_lists_of_objects(members, _MAX_SEARCH_DEPTH))
    keys = [path for path in paths if "." not in path]
    empty = [key for key, value in members.items() if "." not in key and _EMPTY_LIST.match(value)]
    if len(keys) == 1 and len(members) > 1:
        text = (
            f"The rows were taken from '{keys[0]}', and the keys beside it left out. Set "
            '`rows_path` to confirm it, or to "" for the whole document as one row.'
        )
        notices.append(Notice(Code.FILE_LAYOUT, text))
    elif len(keys) != 1 and (lists := ", ".join((paths or empty)[:_MAX_KEYS_LISTED])):
        text = (
            f'The document is one row. Set `rows_path` to "" to confirm it, or to one of: {lists}.'
        )
        notices.append(Notice(Code.TWO_LAYOUTS, text))
    return keys[0] if len(keys) == 1 else None


def _lists_of_objects(members: dict[str, msgspec.Raw], depth: int) -> Iterator[str]:
    for key, value in members.items():
        if "." in key:
            continue
        if any(map(_members, (_elements(value) or [])[:1])):
            yield key
        elif depth > 1:
            yield from (f"{key}.{path}" for path in _lists_of_objects(_members(value), depth - 1))


def _rows_in(document: msgspec.Raw, rows_path: str | None) -> list[msgspec.Raw]:
    for key in rows_path.split(".") if rows_path else []:
        members = _members(document)
        if key not in members:
            keys = ", ".join(list(members)[:_MAX_KEYS_LISTED]) or "none"
            raise UnreadableFile(f"`rows_path` names '{key}', but the keys there are: {keys}.")
        document = members[key]
    if rows_path and memoryview(document)[0] == ord("n"):  # null
        return []
    elements = _elements(document)
    return [document] if elements is None else elements
