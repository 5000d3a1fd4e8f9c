"""Reads Protobuf with Google's library."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from headrace_shared.kafka.formats.framing import message_indexes
from headrace_shared.kafka.formats.readers.protobuf_types import ProtobufTypes
from headrace_shared.kafka.formats.readers.protoc import compile_files
from headrace_shared.kafka.formats.schema import (
    TOO_DEEP,
    InvalidSchema,
    Schema,
    SchemaFile,
    SchemaSource,
    Undecodable,
)


class ProtobufSchema(Schema):
    def __init__(self, descriptor: Descriptor, types: ProtobufTypes) -> None:
        self.root, self._convert = types.of_message(descriptor)
        self._parse = GetMessageClass(descriptor).FromString

    def read(self, payload: bytes) -> Any:
        try:
            message = self._parse(payload)
            if not message.IsInitialized():
                raise Undecodable("the message lacks a required field")
            if UnknownFieldSet(message) and not message.ListFields():
                raise Undecodable("the message has none of its schema's fields")
            return self._convert(message)
        except DecodeError:
            raise Undecodable("the message is cut short, or is not valid Protobuf") from None
        except RecursionError:
            raise Undecodable(TOO_DEEP) from None
        # A schema may define a type of its own under a well-known name, with other fields.
        except (ValueError, ArithmeticError, AttributeError, TypeError) as error:
            raise Undecodable(f"the message does not match its schema ({error})") from None


class ProtobufFile(SchemaFile):
    def __init__(self, files: list[FileDescriptorProto]) -> None:
        pool = DescriptorPool()
        for file in files:
            pool.Add(file)
        root, types = files[-1], ProtobufTypes(pool)
        self._names = dict(_messages(root.message_type, (), root.package))
        self._schemas = {
            path: ProtobufSchema(pool.FindMessageTypeByName(name), types)
            for path, name in self._names.items()
        }

    def select(self, data: bytes, start: int) -> tuple[Schema, int]:
        path, end = message_indexes(data, start)
        if path not in self._schemas:
            raise Undecodable("the message names a Protobuf type that its schema does not have")
        return self._schemas[path], end

    def named(self, message: str | None) -> Schema:
        names = self._names.items()
        paths: list[tuple[int, ...]]
        if message is None:
            paths = [path for path in self._names if len(path) == 1]
        else:
            full_name = message.removeprefix(".")
            paths = [path for path, name in names if name == full_name]
            paths = paths or [path for path, name in names if name.endswith(f".{message}")]
        if len(paths) == 1:
            return self._schemas[paths[0]]
        if not names:
            raise InvalidSchema("it defines no message")
        choices = ", ".join(list(self._names.values())[:20])
        raise InvalidSchema(f"`message` must name one of its types: {choices}")


def _messages(
    messages: Iterable[DescriptorProto], parents: tuple[int, ...], scope: str
) -> Iterator[tuple[tuple[int, ...], str]]:
    """The indexes and the full name of each type."""
    for index, message in enumerate(messages):
        if not message.options.map_entry:
            name = f"{scope}.{message.name}".removeprefix(".")
            yield (*parents, index), name
            yield from _messages(message.nested_type, (*parents, index), name)


def compile_source(source: SchemaSource) -> ProtobufFile:
    files = compile_files(source)
    try:
        return ProtobufFile(files)
    except (TypeError, KeyError, ValueError, AttributeError) as error:
        raise InvalidSchema(str(error)[:200]) from None
