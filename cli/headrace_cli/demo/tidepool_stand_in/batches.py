"""Parses and validates a request's rows. One bad value refuses the whole batch."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from headrace_cli.demo.tidepool_stand_in.tables import Row, Table

MAX_LISTED_PROBLEMS = 100
NDJSON_TYPES = ("application/x-ndjson", "application/ndjson", "application/jsonl")

_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_read_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Refusal(Exception):
    """The request is answered with this status and body, and nothing is written."""

    def __init__(self, status: int, error: str, **details: Any) -> None:
        super().__init__(error)
        self.status = status
        self.body = {"error": error, **details}


def bad_body(message: str) -> Refusal:
    """A problem with the whole body. Tidepool then omits `row` and `column`."""
    return Refusal(400, message, errors=[{"message": message}], more=0)


def split_rows(body: bytes, content_type: str) -> list[bytes]:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type not in (*NDJSON_TYPES, "application/json"):
        raise Refusal(415, f"the stand-in does not read {media_type}")
    try:
        body.decode()
        if media_type in NDJSON_TYPES:
            return [line for line in body.split(b"\n") if line.strip()]
        return [bytes(row) for row in _read_array(body)]
    except (ValueError, msgspec.DecodeError) as error:
        raise bad_body(f"the body cannot be read: {error}") from error


def check_rows(table: Table, texts: list[bytes], server_values: Mapping[str, object]) -> list[Row]:
    """`server_values` has the value for each kind of column that the server fills."""
    rows: list[Row] = [{} for _ in texts]
    problems = [
        {"row": number, "message": message} | ({} if column is None else {"column": column})
        for number, text in enumerate(texts)
        for column, message in _read_into(rows[number], text, table, server_values)
    ]
    if problems:
        listed = problems[:MAX_LISTED_PROBLEMS]
        error = f"the batch was refused; problems found: {len(problems)}"
        raise Refusal(400, error, errors=listed, more=len(problems) - len(listed))
    return rows


def _read_into(
    row: Row, text: bytes, table: Table, server_values: Mapping[str, object]
) -> Iterator[tuple[str | None, str]]:
    """Fill `row`, and yield the column and the message of each problem."""
    try:
        fields = _read_fields(text)
    except msgspec.DecodeError as error:
        yield None, f"the row is not a JSON object: {error}"
        return
    for name in fields:
        if name not in table.columns:
            yield name, f"{table.name} has no such column"
    for name, column in table.columns.items():
        raw = bytes(fields.get(name, b"null"))
        if column.filled:
            row[name] = server_values[column.filled]
            if name in fields:
                yield name, "the server fills this column, so it must not be sent"
        elif raw == b"null":
            row[name] = None
            if not column.nullable:
                yield name, "the column is not nullable, and has no value"
        else:
            try:
                row[name] = table.readers[name](raw)
            except (ValueError, msgspec.DecodeError) as error:
                yield name, str(error)
