"""The fields that read what Kafka keeps beside a message's value, such as `_key`."""

import re
from datetime import datetime, timedelta

import msgspec
from msgspec import Raw

from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.values import EPOCH
from headrace_shared.kafka.decoding import DECODE_ERRORS, NULL, members_of
from headrace_shared.kafka.headers import header_values, headers_json
from headrace_shared.models.pipelines import MappingType

NOT_KEPT = "the mapping reads the message's `{}`, and only its value was kept"

_WITH_MEMBERS = ("_key", "_headers")
_NUMBERS = ("_timestamp", "_partition", "_offset")
_NOT_TEXT_TYPES = ("integer", "bigint", "float", "decimal", "boolean", "timestamp")
_NUMBER_OR_BOOLEAN = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false", re.A)
_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


def metadata_field(path: str) -> str | None:
    """The field that the path starts with, if it is one of these."""
    head = path.partition(".")[0]
    return head if head in _WITH_MEMBERS or path in _NUMBERS else None


def metadata_cell(
    path: str, details: MessageDetails, wanted: MappingType | None = None, *, has_zone: bool = True
) -> Raw:
    """A key or a header is text, so a column of another type reads the number or boolean in it."""
    head, _, member = path.partition(".")
    if head == "_key":
        return NULL if details.key is None else _key_cell(details.key, member, wanted)
    if head == "_headers":
        if not details.headers:
            return NULL
        if not member:
            return Raw(headers_json(details.headers))
        return _from_text(header_values(details.headers).get(member), wanted)
    if head == "_timestamp":
        return _timestamp_cell(details.timestamp_ms, wanted, has_zone)
    number = details.partition if head == "_partition" else details.offset
    return NULL if number is None else _encoded(str(number) if wanted == "text" else number)


def message_time(milliseconds: int | None) -> datetime | None:
    """None if the message has no timestamp, or one that no date can hold."""
    if milliseconds is None or not 0 <= milliseconds <= _LAST_MILLISECOND:
        return None
    return EPOCH + timedelta(milliseconds=milliseconds)


def _key_cell(key: bytes, path: str, wanted: MappingType | None) -> Raw:
    text = key.decode(errors="backslashreplace")
    if not path and wanted != "json":
        return _from_text(text, wanted)
    try:
        cell = msgspec.json.decode(text, type=Raw)
        for name in path.split(".") if path else ():
            cell = members_of(cell).get(name, NULL)
    except DECODE_ERRORS:
        return NULL if path else _encoded(text)
    return cell


def _timestamp_cell(milliseconds: int | None, wanted: MappingType | None, has_zone: bool) -> Raw:
    if (moment := message_time(milliseconds)) is None:
        return NULL
    if wanted in ("bigint", "float", "decimal"):
        return _encoded(milliseconds)
    return _encoded(moment if has_zone else moment.replace(tzinfo=None))


def _from_text(text: str | None, wanted: MappingType | None) -> Raw:
    if text is None:
        return NULL
    is_bare = wanted in _NOT_TEXT_TYPES and _NUMBER_OR_BOOLEAN.fullmatch(text)
    return Raw(text) if is_bare else _encoded(text)


def _encoded(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))
