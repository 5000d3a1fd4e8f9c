"""From a message's bytes to its fields, for streams and pipelines. No I/O.

A message is one JSON object in UTF-8. Pass it through `json_texts`, and then to an `ObjectDecoder`.
"""

import codecs
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw

NULL = Raw(b"null")
DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, ArithmeticError)

members_of = msgspec.json.Decoder(dict[str, Raw]).decode


def json_texts(messages: Sequence[bytes]) -> Sequence[bytes]:
    """Each message without its byte order mark. One that is not UTF-8 becomes empty, so it fails.

    msgspec checks the UTF-8 of only the strings that it builds, and not of those that it skips.
    """
    if all(map(bytes.isascii, messages)):
        return messages
    texts = []
    for message in messages:
        try:
            message.decode()
            texts.append(message.removeprefix(codecs.BOM_UTF8))
        except UnicodeDecodeError:
            texts.append(b"")
    return texts


class ObjectDecoder:
    """Reads the given keys of JSON objects. A key whose type is `Raw` stays JSON text.

    A key that is absent is None, or for `Raw` the very object `NULL`.
    """

    def __init__(self, types: Mapping[str, Any], *, refuse_other_keys: bool) -> None:
        attributes = {key: f"field_{number}" for number, key in enumerate(types)}
        self.struct: Any = msgspec.defstruct(
            "Message",
            [(attributes[key], kind, NULL if kind is Raw else None) for key, kind in types.items()],
            rename={attribute: key for key, attribute in attributes.items()},
            forbid_unknown_fields=refuse_other_keys,
            gc=False,
        )
        """The type of a decoded object. It takes the values in the order of `types`."""
        self._getters = {key: attrgetter(attribute) for key, attribute in attributes.items()}
        self._decode = msgspec.json.Decoder(self.struct).decode

    def decode(self, texts: Sequence[bytes | Raw]) -> tuple[list[Any], dict[int, Exception]]:
        """An object for each text, and the errors by position. One that failed has no keys."""
        objects, errors = list[Any](), dict[int, Exception]()
        decode, append, empty = self._decode, objects.append, self.struct()
        for text in texts:
            try:
                append(decode(text))
            except DECODE_ERRORS as error:
                errors[len(objects)] = error.with_traceback(None)
                append(empty)
        return objects, errors

    def values(self, objects: Sequence[Any], key: str) -> list[Any]:
        return list(map(self._getters[key], objects))


def explain(message: bytes, error: Exception) -> str:
    """Why a decoder whose types are all `Raw` gave this error for the message."""
    if not message:
        return "the message is empty, or a tombstone"
    if message != codecs.BOM_UTF8 and not json_texts([message])[0]:
        return "the message is not UTF-8 text"
    if isinstance(error, RecursionError):
        return "the message is nested too deeply"
    if not isinstance(error, msgspec.ValidationError):
        return f"the message is not JSON ({error})"
    if not message.lstrip().startswith(b"{"):
        return "the message is not a JSON object"
    return f"the message has a field that no column reads ({error})"
