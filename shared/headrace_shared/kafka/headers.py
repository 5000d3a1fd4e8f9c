"""A message's headers as a JSON object."""

import msgspec

from headrace_shared.kafka.batches import Headers


def header_values(headers: Headers) -> dict[str, str | None]:
    """The last of a repeated name wins, as in Kafka's clients. Bytes are read as in `_key`."""
    return {
        name: None if value is None else value.decode(errors="backslashreplace")
        for name, value in headers
    }


def headers_json(headers: Headers) -> bytes:
    return msgspec.json.encode(header_values(headers))
