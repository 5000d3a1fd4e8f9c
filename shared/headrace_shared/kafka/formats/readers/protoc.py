"""Compiles `.proto` files with grpcio-tools, in a child process that sees only the given ones."""

import base64
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.schema import InvalidSchema, SchemaSource

COMPILE_SECONDS = 30
ROOT_NAME = "(schema)"
_IMPORT_NAME = re.compile(r"(?!.*(?:^|/)\.\.?(?:/|$))[\w.+@ -]+(?:/[\w.+@ -]+)*")
_WARNING = re.compile(r"^WARNING|^W\d{4} |: warning: ")
_MAIN = "import sys; from grpc_tools.protoc import main; sys.exit(main(sys.argv))"
# Registries let a schema import these, and Google's, with no reference.
_CONFLUENT_FILES = {
    "confluent/meta.proto": """
        syntax = "proto3";
        package confluent;
        import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }
    """,
    **dict.fromkeys(
        ("confluent/type/decimal.proto", "confluent/types/decimal.proto"),
        """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
        """,
    ),
}


def compile_files(source: SchemaSource) -> list[FileDescriptorProto]:
    """The schema, named `ROOT_NAME`, after all that it imports."""
    for name in source.references:
        if not _IMPORT_NAME.fullmatch(name[:1000]):
            raise InvalidSchema(f"the name of its reference '{name[:200]}' is not a relative path")
    try:
        with TemporaryDirectory(prefix="headrace-protoc-") as folder:
            texts = {**_CONFLUENT_FILES, **source.references, ROOT_NAME: source.text}
            return _compile(texts, Path(folder))
    except subprocess.TimeoutExpired:
        cause = f"it took over {COMPILE_SECONDS} seconds"
    except OSError as error:
        cause = str(error.strerror)
    raise KafkaFailure("protoc_failed", f"A Protobuf schema could not be compiled: {cause}.")


def _compile(texts: dict[str, str], folder: Path) -> list[FileDescriptorProto]:
    """Each name is mapped to a numbered file, so that no name is ever used as a path."""
    compiled, paths = FileDescriptorSet(), []
    for number, (name, text) in enumerate(texts.items()):
        if descriptor := _serialized(text):
            descriptor.name = name
            compiled.file.append(descriptor)
        else:
            (folder / f"{number}.proto").write_text(text, encoding="utf-8")
            paths.append(f"{name}={number}.proto")
    (folder / "in").write_bytes(compiled.SerializeToString())
    paths += [
        f"google/protobuf={files('grpc_tools') / '_proto/google/protobuf'}",
        f"google/type={Path(str(files('google.type') / 'date.proto')).parent}",
    ]
    options = [f"--proto_path={os.pathsep.join(paths)}", "--descriptor_set_in=in"]
    options += ["--descriptor_set_out=out", "--include_imports", ROOT_NAME]
    result = subprocess.run(
        [sys.executable, "-P", "-c", _MAIN, *options],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=COMPILE_SECONDS,
    )
    if result.returncode < 0:
        raise OSError(0, f"the compiler was ended by signal {-result.returncode}")
    if result.returncode:
        raise InvalidSchema(_errors(result.stderr, list(texts)))
    return list(FileDescriptorSet.FromString((folder / "out").read_bytes()).file)


def _serialized(text: str) -> FileDescriptorProto | None:
    """Confluent's Python client registers a descriptor in base64, and Apicurio returns it so."""
    try:
        return FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    except (ValueError, DecodeError):
        return None


def _errors(output: str, names: list[str]) -> str:
    def place(match: re.Match[str]) -> str:
        name = names[int(match[1])]
        return f"line {match[2]}" + ("" if name == ROOT_NAME else f" of {name}")

    lines = [line for line in output.splitlines() if not _WARNING.search(line)][:3]
    errors = (re.sub(r"^(\d+)\.proto:(\d+):\d+", place, line).rstrip(".") for line in lines)
    return "; ".join(errors)[:600]
