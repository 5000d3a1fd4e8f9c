"""Compiles a schema of any format, and imports that format's library only then."""

from importlib import import_module
from importlib.util import find_spec

from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.schema import InvalidSchema, Schema, SchemaFile, SchemaSource
from headrace_shared.models.streams.encoding import MessageFormat

# Each reader's module is named for its extra.
_READERS = {
    "AVRO": ("avro", ["fastavro"]),
    "PROTOBUF": ("protobuf", ["grpc_tools", "google.protobuf", "google.type"]),
    "JSON": ("json_schema", []),
}


def compile_schema(source: SchemaSource) -> SchemaFile:
    """Blocks. Raises `InvalidSchema`, or `KafkaFailure` if the fault is this machine's."""
    if source.type not in _READERS:
        raise InvalidSchema(f"its type is {source.type[:50]}, and not Avro, Protobuf or JSON")
    reader, packages = _READERS[source.type]
    if not all(map(_is_installed, packages)):
        raise KafkaFailure(
            "format_not_installed",
            f"Reading {reader.title()} needs a package that is not installed. "
            f"Run `pip install 'headrace[{reader}]'` and restart Headrace.",
        )
    try:
        schema: SchemaFile = import_module(f"{__package__}.{reader}").compile_source(source)
    except RecursionError:
        raise InvalidSchema("it is nested too deeply") from None
    return schema


def compile_format(given: MessageFormat) -> Schema:
    """Blocks, and raises as `compile_schema` does."""
    return compile_schema(SchemaSource(given.type.upper(), given.schema_text)).named(given.message)


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:  # the parent package of a dotted name
        return False
