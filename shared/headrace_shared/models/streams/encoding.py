"""How a topic's messages are encoded, for streams and pipelines alike."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Model, ShortText, explained, is_none

MAX_SCHEMA_CHARACTERS = 1_000_000

_SchemaText = Annotated[
    str,
    Field(min_length=1, max_length=MAX_SCHEMA_CHARACTERS),
    explained(
        f"Give the schema as text, of 1 to {MAX_SCHEMA_CHARACTERS:,} characters. In YAML, start it "
        "on the line after `schema: |`"
    ),
]


class MessageFormat(Model):
    """The schema of messages that have no registry framing."""

    type: Literal["avro", "protobuf"]
    schema_text: _SchemaText = Field(alias="schema")
    """The text of the `.avsc` or `.proto` file."""
    message: ShortText | None = Field(None, exclude_if=is_none)
    """For Protobuf, the message type. Required if the schema has several."""

    @model_validator(mode="after")
    def _has_only_what_its_type_takes(self) -> Self:
        if self.message and self.type != "protobuf":
            raise ValueError("Only the type `protobuf` takes `message`")
        return self


class Encoding(Model):
    format: MessageFormat | None = Field(None, exclude_if=is_none)
    """For Avro or Protobuf with no registry. By default, JSON or what the registry says."""
    envelope: Literal["debezium"] | None = Field(None, exclude_if=is_none)
    """`debezium` turns each change event into its row, plus the field `_op`."""
