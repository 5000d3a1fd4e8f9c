"""JSON values as typed columns: objects become structs, and arrays become lists.

DuckDB's own reader passes numbers through a float, and takes its types from a sample.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Column, Origin, TypedColumn
from headrace_query_runner.files.inference.reader import ColumnReader, check_declared_columns
from headrace_query_runner.files.layout.cells import MAX_COLUMNS
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import JsonConnection
from headrace_shared.rows import distinct_names
from headrace_shared.rows.strings import bytes_of, concatenate
from headrace_shared.sandbox import UnreadableFile

_CHUNK_ROWS = 4096
# An object with more keys than this is a dictionary, such as one keyed by id, and stays JSON.
_MAX_FIELDS = 200
_MAX_DEPTH = 8
_PAIRS = json.JSONDecoder(object_pairs_hook=list, parse_float=str, parse_int=str)

_Examined: TypeAlias = Column | TypedColumn | pa.Array


def raw_texts(values: list[msgspec.Raw]) -> pa.ChunkedArray:
    """Empties `values` as it goes, to save memory."""
    chunks = []
    for start in reversed(range(0, len(values), _CHUNK_ROWS)):
        chunks.append(_texts(values[start:]))
        del values[start:]
    return pa.chunked_array(chunks[::-1], pa.string())


def columns_in(
    rows: pa.ChunkedArray, options: JsonConnection, notices: list[Notice]
) -> dict[str, pa.ChunkedArray]:
    """Each key's values, still as JSON text. Rows that are not objects make one column, `value`."""
    kinds = _kinds(rows)
    if len(rows) == 0:
        return dict.fromkeys(options.column_types or ["value"], rows)
    if "{" not in kinds:
        return {"value": rows}
    if len(kinds) > 1:
        first = pc.index(pc.starts_with(rows, "{"), False).as_py()
        raise UnreadableFile(
            f"Row {first + 1:,} is not a JSON object, as the others are. Remove it."
        )
    repeated: set[str] = set()
    if (members := _members(rows, MAX_COLUMNS, repeated)) is None:
        raise UnreadableFile(f"The rows have more than {MAX_COLUMNS:,} keys. Set `rows_path`.")
    names = dict(zip(members, distinct_names(members), strict=True))
    notices += (_repeated(names[key]) for key in sorted(repeated))
    return members or {"value": rows}


def typed_table(
    columns: dict[str, pa.ChunkedArray], options: JsonConnection, notices: list[Notice]
) -> pa.Table:
    """Empties `columns` as it goes, to save memory."""
    names = distinct_names(columns)
    check_declared_columns(options, names)
    inference = _TypeInference(options, notices)
    examined = list(map(inference.examine, names, map(columns.pop, list(columns))))
    return pa.table(list(map(inference.finish, examined)), names=names)


class _TypeInference:
    def __init__(self, options: JsonConnection, notices: list[Notice]) -> None:
        self._notices = notices
        self._declared = options.column_types
        self._reader = ColumnReader(options, notices, usual_mark=".")
        self._decimal_mark = options.decimal_mark

    def examine(self, name: str, texts: pa.ChunkedArray, depth: int = 0) -> _Examined:
        kinds = _kinds(texts)
        if name in self._declared or not kinds & {"{", "["}:
            cells = self._cells(texts, kinds)
            origin = Origin.JSON_STRINGS if kinds == {'"'} else Origin.JSON_VALUES
            return self._reader.examine(name, cells, origin)
        nulls = texts.is_null().combine_chunks()
        if depth < _MAX_DEPTH and kinds == {"["}:
            lengths, elements = _elements(texts)
            offsets = pa.array(itertools.accumulate(lengths, initial=0), pa.int32())
            values = self._child(name, "[]", elements, depth)
            return pa.ListArray.from_arrays(offsets, values, mask=nulls)
        if depth < _MAX_DEPTH and kinds == {"{"}:
            repeated: set[str] = set()
            members = _members(texts, _MAX_FIELDS, repeated)
            if members and distinct_names(members) == list(members):
                for key in sorted(repeated):
                    self._notices.append(replace(_repeated(f"{name}.{key}"), column=name))
                fields = [
                    self._child(name, f".{key}", each, depth) for key, each in members.items()
                ]
                return pa.StructArray.from_arrays(fields, list(members), mask=nulls)
        return texts.combine_chunks().cast(pa.json_())

    def finish(self, column: _Examined) -> pa.Array:
        return (
            column if isinstance(column, pa.Array) else self._reader.read(column).combine_chunks()
        )

    def _cells(self, texts: pa.ChunkedArray, kinds: set[str]) -> pa.ChunkedArray:
        """The values as CSV text. 1e5 becomes 1e+5, or it would be taken for a product code."""
        if kinds == {'"'}:
            return _unquoted(texts)
        cells = pc.replace_substring_regex(texts, r"^([-\d.]+[eE])(\d+)$", r"\1+\2")
        if self._decimal_mark == ",":
            cells = pc.replace_substring_regex(cells, r"^(-?\d+)\.", r"\1,")
        if '"' not in kinds:
            return cells
        is_string = pc.starts_with(texts, '"')
        return pc.if_else(is_string, _unquoted(pc.if_else(is_string, texts, None)), cells)

    def _child(self, parent: str, step: str, texts: pa.ChunkedArray, depth: int) -> pa.Array:
        """A notice on a field is about the column that holds it."""
        first = len(self._notices)
        values = self.finish(self.examine(parent + step, texts, depth + 1))
        self._notices[first:] = [replace(each, column=parent) for each in self._notices[first:]]
        return values


def _chunks(values: Any) -> Iterator[Any]:
    return (values[at : at + _CHUNK_ROWS] for at in range(0, len(values), _CHUNK_ROWS))


def _texts(values: Sequence[msgspec.Raw | None]) -> pa.Array:
    encoded = [None if value is None else bytes(value) for value in values]
    texts = pa.array(encoded, pa.binary()).view(pa.string())
    return pc.if_else(pc.equal(texts, "null"), None, texts)


def _kinds(texts: pa.ChunkedArray) -> set[str]:
    """The values' first characters, which identify their JSON types."""
    return set(pc.unique(pc.utf8_slice_codeunits(texts, 0, 1)).drop_null().to_pylist())


def _decoded(texts: pa.ChunkedArray, kind: Any) -> Iterator[list[Any]]:
    decoder = msgspec.json.Decoder(kind | None)
    for chunk in _chunks(texts):
        lines = concatenate(pc.fill_null(chunk.combine_chunks(), "null"), "\n")
        yield decoder.decode_lines(bytes_of(lines))


def _unquoted(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = [pa.array(chunk, pa.string()) for chunk in _decoded(texts, str)]
    return pa.chunked_array(chunks, pa.string())


def _elements(texts: pa.ChunkedArray) -> tuple[list[int], pa.ChunkedArray]:
    lengths: list[int] = []
    chunks = []
    for arrays in _decoded(texts, list[msgspec.Raw]):
        lengths += (len(array or ()) for array in arrays)
        chunks.append(_texts([element for array in arrays for element in array or ()]))
    return lengths, pa.chunked_array(chunks, pa.string())


def _members(
    texts: pa.ChunkedArray, max_keys: int, repeated: set[str]
) -> dict[str, pa.ChunkedArray] | None:
    """Each key that any of the objects has, with its values. None if there are too many.

    Adds to `repeated` the keys to which one object gives two values.
    """
    chunks: dict[str, list[pa.Array]] = {}
    rows_before = 0
    for written, decoded in zip(
        _chunks(texts), _decoded(texts, dict[str, msgspec.Raw]), strict=True
    ):
        objects = [each or {} for each in decoded]
        for key in dict.fromkeys(itertools.chain.from_iterable(objects)):
            if key not in chunks:
                chunks[key] = [pa.nulls(rows_before, pa.string())]
            if len(chunks) > max_keys:
                return None
        for key, column in chunks.items():
            column.append(_texts([each.get(key) for each in objects]))
        # Each member has one colon, so surplus colons can mean that a repeated key was dropped.
        kept = sum(map(len, objects)) + sum(_colons(column[-1]) for column in chunks.values())
        if _colons(written.combine_chunks()) > kept:
            repeated.update(*map(_repeated_keys, written.drop_null().to_pylist()))
        rows_before += len(objects)
    return {key: pa.chunked_array(column) for key, column in chunks.items()}


def _colons(texts: pa.Array) -> int:
    return bytes(bytes_of(texts)).count(b":")


def _repeated_keys(text: str) -> list[str]:
    first: dict[str, object] = {}
    return [key for key, value in _PAIRS.decode(text) if first.setdefault(key, value) != value]


def _repeated(name: str) -> Notice:
    text = f"An object gives '{name}' two values, and the last was read. Remove one from the file."
    return Notice(Code.TWO_READINGS, text, name)
