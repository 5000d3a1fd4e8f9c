"""From a request's body to its messages, each still the bytes that were sent."""

import codecs
import re

import msgspec
from msgspec import Raw

from headrace_shared.core.errors import Invalid

_read_array = msgspec.json.Decoder(list[Raw]).decode
_read_lines = msgspec.json.Decoder(Raw).decode_lines
_BYTE_AT_FAULT = re.compile(r" \(byte (\d+)\)")


def messages_in(body: bytes) -> list[bytes]:
    """A JSON array, or NDJSON. A broken body is refused whole: its sender is there to mend it."""
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        body.decode()
        read = _read_array if body.lstrip().startswith(b"[") else _read_lines
        return list(map(bytes, read(body)))
    except UnicodeDecodeError as error:
        reason, position = "it is not UTF-8", error.start
    except msgspec.DecodeError as error:
        at_fault = _BYTE_AT_FAULT.search(str(error))
        reason = _BYTE_AT_FAULT.sub("", str(error))
        position = int(at_fault[1]) if at_fault else len(body.rstrip())
    except RecursionError:
        raise Invalid.at("body", "A message is nested too deeply.", code="invalid_json") from None
    line = body.count(b"\n", 0, position) + 1
    raise Invalid.at(
        "body",
        f"No message was taken, as line {line} cannot be read ({reason}). Send a JSON array or "
        "NDJSON, in UTF-8.",
        code="invalid_json",
    )
