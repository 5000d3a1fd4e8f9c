"""BSON documents as plain values."""

from typing import Any

import bson
from bson import json_util
from bson.codec_options import CodecOptions, DatetimeConversion

from headrace_query_runner.drivers.documents.paths import paths_where

_DECODING: CodecOptions[dict[str, Any]] = CodecOptions(
    tz_aware=True,
    uuid_representation=bson.UuidRepresentation.STANDARD,
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
)
_AS_THEY_ARE = {str, int, float, bool, type(None)}
_AS_EXTENDED_JSON = {bson.Timestamp, bson.Regex, bson.MinKey, bson.MaxKey, bson.Code}


def decoded(batch: Any) -> tuple[list[Any], list[str]]:
    """The documents, and the paths where a date outside the calendar became null."""
    stored = bson.decode_all(batch, _DECODING)
    lost: list[bson.DatetimeMS] = []
    documents = [_plain(document, lost) for document in stored]
    paths = paths_where(stored if lost else [], lambda x: isinstance(x, bson.DatetimeMS))
    return documents, list(paths)


def _plain(value: Any, lost: list[bson.DatetimeMS]) -> Any:
    match value:
        case dict():
            return {k: v if type(v) in _AS_THEY_ARE else _plain(v, lost) for k, v in value.items()}
        case list():
            return [_plain(item, lost) for item in value]
        case bson.Int64():
            return int(value)
        case bson.Decimal128():
            return value.to_decimal()
        case bson.Binary():
            return bytes(value)
        case bson.DatetimeMS():
            lost.append(value)
            return None
        case bson.DBRef():
            return _plain(value.as_doc(), lost)
    return _plain(json_util.default(value), lost) if type(value) in _AS_EXTENDED_JSON else value
