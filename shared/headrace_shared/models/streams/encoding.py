"""How a topic's messages are encoded, for streams and pipelines alike."""

from typing import Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Model, ShortText, is_none

MAX_SCHEMA_CHARACTERS = 1_000_000


class MessageFormat(Model):
    """The schema of messages that have no registry framing."""

    type: Literal["avro", "protobuf"]
    schema_text: str = Field(alias="schema", min_length=1, max_length=MAX_SCHEMA_CHARACTERS)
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
