"""The registry's framing, which says what schema a key or value was written with. No I/O.

It is a zero byte and a four-byte id, before the payload. A header may hold it instead, and there it
may also be a one and a GUID. For Protobuf, the path to the message's type follows.
"""

from collections.abc import Sequence
from uuid import UUID

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.formats.schema import CUT_SHORT, Undecodable

KEY_HEADER = "__key_schema_id"
VALUE_HEADER = "__value_schema_id"
PREFIX_BYTES = 5
MAX_ID = 2**31 - 1
_GUID_PREFIX_BYTES = 17
_MAX_INDEXES = 100

SchemaId = int | UUID


def prefix_id(data: bytes) -> int | None:
    """None if these bytes cannot be framing. No registry gives the id 0."""
    if len(data) < PREFIX_BYTES or data[0]:
        return None
    schema_id = int.from_bytes(data[1:PREFIX_BYTES])
    return schema_id if 0 < schema_id <= MAX_ID else None


def last_header(headers: Headers, name: str) -> bytes | None:
    for each, value in reversed(headers):
        if each == name:
            return value
    return None


def names_a_schema(headers: Sequence[Headers]) -> bool:
    return any(name in (KEY_HEADER, VALUE_HEADER) for each in headers for name, _ in each)


def header_frame(header: bytes) -> tuple[SchemaId, int]:
    """The id, and the position after it."""
    if schema_id := prefix_id(header):
        return schema_id, PREFIX_BYTES
    if len(header) >= _GUID_PREFIX_BYTES and header[0] == 1:
        return UUID(bytes=header[1:_GUID_PREFIX_BYTES]), _GUID_PREFIX_BYTES
    raise Undecodable("the header that should hold the message's schema id is damaged")


def message_indexes(data: bytes, start: int) -> tuple[tuple[int, ...], int]:
    """The position of a Protobuf type in its file and in its parents, and where the list ends."""
    count, position = _index(data, start)
    if count == 0:
        return (0,), position
    if count > _MAX_INDEXES:
        raise Undecodable("the message's Protobuf framing is damaged")
    indexes = []
    for _ in range(count):
        index, position = _index(data, position)
        indexes.append(index)
    return tuple(indexes), position


def _index(data: bytes, start: int) -> tuple[int, int]:
    """A zigzag varint that is not negative."""
    zigzag = 0
    for count, byte in enumerate(data[start : start + 5]):
        zigzag |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            if zigzag & 1:
                break
            return zigzag >> 1, start + count + 1
    else:
        if len(data) < start + 5:
            raise Undecodable(CUT_SHORT)
    raise Undecodable("the message's Protobuf framing is damaged")
