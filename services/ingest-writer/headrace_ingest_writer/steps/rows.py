"""A message on its way through the steps: its fields as JSON text, and the types known of them."""

from collections.abc import Mapping, Sequence
from copy import copy

import msgspec
from msgspec import Raw

from headrace_ingest_writer.mapping.changes import OPERATION
from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.metadata import metadata_cell, metadata_field
from headrace_ingest_writer.messages import SourceTypes
from headrace_ingest_writer.steps import paths
from headrace_ingest_writer.steps.kinds import INSTANT, Kind
from headrace_shared.kafka.decoding import DECODE_ERRORS, NULL, json_texts, members_of
from headrace_shared.steps.pipeline_rules import is_within, overlap

_UPDATE = Raw(b'"update"')
_skip_object = msgspec.json.Decoder(msgspec.defstruct("AnyObject", [])).decode


class CannotTake(Exception):
    """Sets a message aside. The text is a clause."""


class Row(msgspec.Struct, gc=False):
    given: bytes
    details: MessageDetails
    members: paths.Members
    kinds: Mapping[str, Kind]
    """By path, the types that JSON does not show. Rows share it, so replace it to change it."""
    is_object: bool = True
    from_kafka: bool = False
    is_update: bool = False
    is_partial: bool = False
    """A delete for a mirror. Its null and absent fields may have had any value."""

    @property
    def goes_on(self) -> bool:
        return self.is_object and not (self.details.problem or self.details.is_filtered)

    @property
    def nbytes(self) -> int:
        """As the message arrived."""
        headers = sum(len(name) + len(value or b"") for name, value in self.details.headers or ())
        return len(self.given) + len(self.details.key or b"") + headers

    def text(self) -> bytes:
        is_readable = self.is_object and not self.details.problem
        return paths.encode(self.members) if is_readable else self.given

    def read(self, path: str) -> tuple[Raw | None, Kind | None]:
        """The field, or None if absent, and its type if known. Raises `CannotTake`."""
        if self.details.unchanged and self.left_out(path):
            raise CannotTake(
                f"it reads '{path}', whose value the event leaves out as large and unchanged. "
                "Have later events carry it with REPLICA IDENTITY FULL on the source table"
            )
        cell = paths.find(self.members, path)
        if cell is None and self.from_kafka and path[0] == "_":
            return self._metadata(path)
        return cell, self.kinds.get(path)

    def left_out(self, path: str) -> bool:
        """Whether the change event leaves out the field, or a part of it."""
        return any(overlap(path, name) for name in self.details.unchanged)

    def forget_unchanged(self, path: str) -> None:
        """For a field that is removed or replaced."""
        if names := self.details.unchanged:
            self.details.unchanged = [name for name in names if not is_within(name, path)]

    def _metadata(self, path: str) -> tuple[Raw | None, Kind | None]:
        """A message's own field wins over Kafka's, as in a mapping."""
        field = metadata_field(path)
        if not field or field in self.members:
            return None, self.kinds.get(path)
        if self.details.headers is None:
            raise CannotTake(f"it reads the message's `{field}`, and only its value was kept")
        cell = metadata_cell(path, self.details)
        return None if cell is NULL else cell, INSTANT if path == "_timestamp" else None


def read_rows(
    texts: Sequence[bytes],
    details: Sequence[MessageDetails],
    types: SourceTypes,
    from_kafka: bool,
    mirrors: bool,
) -> list[Row]:
    kinds = {name: Kind(*kind) for name, kind in types.columns.items()}
    rows = []
    for given, text, each in zip(texts, json_texts(texts), details, strict=True):
        row = Row(given, copy(each), {}, kinds, from_kafka=from_kafka)
        rows.append(row)
        try:
            row.members = members_of(text)
        except DECODE_ERRORS:
            row.is_object = False
            if not each.problem and _is_object(text):  # the mapper must not write it as it is
                row.details.problem = "the steps cannot read the name of one of its fields"
        if mirrors:
            row.is_update, row.is_partial = row.members.get(OPERATION) == _UPDATE, each.deletes
    return rows


def _is_object(text: bytes) -> bool:
    try:
        _skip_object(text)
    except DECODE_ERRORS:
        return False
    return True


def set_kind(rows: Sequence[Row], path: str, kind: Kind | None) -> None:
    """Records a field's new type, and forgets those of its members."""
    before: Mapping[str, Kind] | None = None
    after: dict[str, Kind] = {}
    for row in rows:
        if row.kinds is not before:
            before = row.kinds
            after = {name: each for name, each in before.items() if not is_within(name, path)}
            after |= {path: kind} if kind else {}
        row.kinds = after
