"""Turns each change event into its row, or says why a message has none."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.decoding import DECODE_ERRORS, members_of
from headrace_shared.kafka.formats.debezium.json_converter import JsonConverter
from headrace_shared.kafka.formats.debezium.logical_types import CONVERSION_ERRORS, Convert, Planner
from headrace_shared.kafka.formats.debezium.rows import Row, Table
from headrace_shared.kafka.formats.keys import key_text
from headrace_shared.kafka.formats.schema import TOO_DEEP, FieldType, Schema, Undecodable

OPERATIONS = {"c": "insert", "u": "update", "d": "delete", "r": "snapshot"}
SEND_WHOLE_ROWS = ("mysql", "mariadb", "sqlserver")
NEEDS_SCHEMA = (
    "the change event has no schema, so its decimals, dates and times cannot be told from text "
    "and integers. Set `value.converter.schemas.enable=true` on the connector, or use Avro"
)
NEEDS_CONNECT_NAMES = (
    "the change event's schema lacks Kafka Connect's names for its types, so its dates and times "
    "cannot be told from integers. Use the JSON converter, or the Avro converter with "
    "`value.converter.connect.meta.data=true`, and not Protobuf"
)
FLATTENED = (
    "the change event was flattened, and may have lost its operation or its deletes. Remove "
    "`ExtractNewRecordState` from the connector, or give it `add.fields=op` and "
    "`delete.tombstone.handling.mode=rewrite`"
)
TRUNCATE = "the event truncates its table, and does not say which rows were deleted"
NOT_A_CHANGE = "the message is not one of Debezium's change events. If none is, remove `envelope`"
_OTHER_MESSAGES = {
    "a logical decoding message": {"op", "source", "message"},
    "a schema change": {"source", "ddl"},
    "a transaction's boundary": {"status", "id", "event_count"},
}
_FLAT_FIELDS = {"__op", "__deleted"}
_OLD_KEY_HEADER = "__debezium.oldkey"


class Change(NamedTuple):
    root: FieldType
    """The same object for each event with this schema."""
    text: bytes
    unchanged: list[str]
    doubtful: list[str]


class ChangeReader:
    def __init__(self) -> None:
        self._converter = JsonConverter()
        self._tables = WeakKeyDictionary[FieldType, Table]()
        self._key_conversions = WeakKeyDictionary[FieldType, Convert | None]()

    def read(
        self, message: bytes | tuple[Schema, Any], key: bytes | None, headers: Headers
    ) -> Change:
        """Takes JSON, or an event with the schema that read it. Raises `Undecodable`.

        `key` is decoded already.
        """
        kind: FieldType | None
        if isinstance(message, tuple):
            kind, event = message[0].root, message[1]
        else:
            kind, event = self._converter.read(message)
        if not (operation := _operation(event)):
            raise Undecodable(_why_no_row(kind, event))
        if kind is None:
            raise Undecodable(NEEDS_SCHEMA)
        if isinstance(message, tuple) and not kind.connect_name:
            raise Undecodable(NEEDS_CONNECT_NAMES)
        table = self._tables.get(kind) or self._compile(kind, is_flat="__op" in event)
        try:
            row = _row(table, operation, event, key, headers)
            return Change(table.root, *table.to_json(operation, row))
        except RecursionError:
            raise Undecodable(TOO_DEEP) from None
        except CONVERSION_ERRORS:
            raise Undecodable("the change event has a value that JSON cannot hold") from None

    def json_key(self, key: bytes | None) -> bytes | None:
        """Its payload, if it has a schema. Any other key stays as it is."""
        if key and key.startswith(b"{"):
            with suppress(Undecodable, *CONVERSION_ERRORS):
                kind, payload = self._converter.read(key)
                if kind:
                    return None if payload is None else key_text(self._key(kind, payload))
        return key

    def framed_key(self, schema: Schema, payload: bytes) -> Any:
        return self._key(schema.root, schema.read(payload))

    def _key(self, kind: FieldType, payload: Any) -> Any:
        try:
            if kind not in self._key_conversions:
                self._key_conversions[kind] = Planner().plan(kind).convert
            convert = self._key_conversions[kind]
            return convert(payload) if convert and payload is not None else payload
        except CONVERSION_ERRORS:
            raise Undecodable("the key does not match its schema") from None

    def _compile(self, kind: FieldType, is_flat: bool) -> Table:
        fields, added = kind.fields or {}, list[str]()
        if is_flat:
            own = {name: each for name, each in fields.items() if name not in _FLAT_FIELDS}
            record, added = replace(kind, fields=own), [each for each in own if each[:2] == "__"]
        elif "after" in fields and fields["after"].fields:
            record = fields["after"]
        else:
            raise Undecodable(
                "the change event's schema gives its row no columns, as with MongoDB's connector. "
                "Remove `envelope` to read the event as it is"
            )
        try:
            table = self._tables[kind] = Table(record, added)
        except CONVERSION_ERRORS:
            raise Undecodable("the change event's schema is invalid or recursive") from None
        return table


def _row(
    table: Table, operation: str, event: dict[str, Any], key: bytes | None, headers: Headers
) -> Row:
    source: dict[str, Any] = {}
    after: Any
    if "__op" in event:
        after = {name: event[name] for name in event if name not in _FLAT_FIELDS}
        before = after if operation == "delete" else None
    else:
        source, before, after = event["source"], event.get("before"), event.get("after")
    if source.get("connector") in SEND_WHOLE_ROWS:
        row = table.whole(before if operation == "delete" else after)
    elif operation == "delete":
        row = table.deleted(before, _key_names(key))
    elif before is None and (operation == "update" or _changes_key(headers)):
        row = table.updated(after)
    else:  # with `before`, Debezium has copied each unchanged value from it
        row = table.whole(after)
    # Outside a snapshot this field is null, unless the converter replaces null with the default.
    if source.get("snapshot", "unknown") is not None:
        table.doubt_defaults(row)
    return row


def _changes_key(headers: Headers) -> bool:
    """Such an update arrives as a delete and an insert."""
    return any(name == _OLD_KEY_HEADER for name, _ in headers)


def _operation(event: Any) -> str | None:
    """None for a message that is not the change of one row."""
    if not isinstance(event, dict):
        return None
    if "__op" in event:
        code = event["__op"] if "__deleted" in event else None
    else:
        is_envelope = isinstance(event.get("source"), dict) and event.keys() & {"before", "after"}
        code = event.get("op") if is_envelope else None
    return OPERATIONS.get(code) if isinstance(code, str) else None


def _why_no_row(kind: FieldType | None, event: Any) -> str:
    if not isinstance(event, dict):
        return NOT_A_CHANGE
    name = (kind and kind.connect_name) or ""
    if event.get("op") == "t" and "source" in event:
        return TRUNCATE
    others = [each for each, fields in _OTHER_MESSAGES.items() if event.keys() >= fields]
    if others or event.keys() == {"ts_ms"}:
        what = others[0] if others else "a heartbeat"
        return f"the message is {what}, which has no row. Read a table's own topic"
    if event.keys() & _FLAT_FIELDS or name.endswith(".Value"):
        return FLATTENED
    return NOT_A_CHANGE


def _key_names(key: bytes | None) -> list[str]:
    try:
        return list(members_of(key or b""))
    except DECODE_ERRORS:
        return []
