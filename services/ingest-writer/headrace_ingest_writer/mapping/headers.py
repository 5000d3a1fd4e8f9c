"""The fields `_headers` and `_headers.NAME`, which read a Kafka message's headers."""

import re

import msgspec
from msgspec import Raw

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.decoding import NULL
from headrace_shared.kafka.headers import header_values, headers_json
from headrace_shared.models.pipelines import ColumnMapping

HEADERS = "_headers"

_TEXT_TYPES = ("text", "uuid", "json")
_NUMBER_OR_BOOLEAN = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false", re.A)


def reads_headers(mapping: ColumnMapping) -> bool:
    return not mapping.message and mapping.path.partition(".")[0] == HEADERS


def header_cell(mapping: ColumnMapping, headers: Headers) -> Raw:
    """Every header is text, so a column of another type reads the number or boolean in it."""
    if not headers:
        return NULL
    if mapping.path == HEADERS:
        return Raw(headers_json(headers))
    text = header_values(headers).get(mapping.path.removeprefix(f"{HEADERS}."))
    if text is None:
        return NULL
    if mapping.type not in _TEXT_TYPES and _NUMBER_OR_BOOLEAN.fullmatch(text):
        return Raw(text)
    return Raw(msgspec.json.encode(text))
