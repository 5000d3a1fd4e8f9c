"""Adds inferred fields to the columns that an admin set, and changes nothing else in them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from headrace_shared.models.streams.columns import (
    RESERVED_NAMES,
    KeyPath,
    StreamColumn,
    by_reference,
    field_for,
    leaves,
)
from headrace_shared.models.streams.stream import MAX_COLUMNS
from headrace_shared.rows import distinct_names

_Field = tuple[KeyPath, StreamColumn]


class Proposal(NamedTuple):
    columns: list[StreamColumn]
    added: list[str]
    """The new columns, and new members such as `shop.zip`."""


def with_additions(own: Sequence[StreamColumn], inferred: Sequence[StreamColumn]) -> Proposal:
    read = {path for path, _ in leaves(own)}
    partly_read = {path[:depth] for path in read for depth in range(1, len(path))}

    def unread(columns: Sequence[StreamColumn], under: KeyPath) -> Iterator[_Field]:
        for column in columns:
            if (path := under + column.keys) in partly_read:
                yield from unread(column.fields or [], path)
            elif path not in read:
                yield path, column

    new, room = [], MAX_COLUMNS - len(read)
    for path, column in unread(inferred, ()):
        if (size := len(list(islice(leaves([column]), room + 1)))) <= room:
            new.append((path, column))
            room -= size
    columns = _extended(own, (), new)
    return Proposal(columns, added_columns(own, columns))


def added_columns(before: Sequence[StreamColumn], after: Sequence[StreamColumn]) -> list[str]:
    """A new object is named alone, without its members."""
    earlier, added = {column.name: column for column in before}, []
    for column in after:
        if column.name in earlier:
            members = added_columns(earlier[column.name].fields or [], column.fields or [])
            added += [f"{column.name}.{member}" for member in members]
        else:
            added.append(column.name)
    return added


def _extended(own: Sequence[StreamColumn], under: KeyPath, new: list[_Field]) -> list[StreamColumn]:
    """Each new field joins the object column that it is in, if there is one."""
    columns = []
    for column in own:
        path = under + column.keys
        inside = [each for each in new if column.fields and each[0][: len(path)] == path]
        new = [each for each in new if each not in inside]
        fields = column.fields and _extended(column.fields, path, inside)
        columns.append(column.model_copy(update={"fields": fields}))
    taken = [*by_reference(columns), *(() if under else RESERVED_NAMES)]
    paths = [path[len(under) :] for path, _ in new]
    names = distinct_names(("_".join(path)[:1000] for path in paths), taken)
    return columns + [
        column.model_copy(update={"name": name, "field": field_for(name, path)})
        for name, path, (_, column) in zip(names, paths, new, strict=True)
    ]
