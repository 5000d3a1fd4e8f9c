"""Plans how to read each of Kafka Connect's and Debezium's logical types.

A value of one of Connect's own types may arrive decoded already, as Avro has those types too.
"""

from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import msgspec

from headrace_shared.kafka.formats import values
from headrace_shared.kafka.formats.schema import FieldType, Undecodable, decimal_type
from headrace_shared.models.results import ColumnType

VARIABLE_DECIMAL_SCALE = 18
MAX_PADDED_BITS = 1024  # `varbit` has the length 2**31 - 1
CONVERSION_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)
_CONNECT = "org.apache.kafka.connect.data."
_TIME = "io.debezium.time."

# PostgreSQL's driver gives infinity as a huge number, which overflows in days and in nanoseconds.
_INFINITE_TICKS = {9_223_372_036_825_200_000: "infinity", -9_223_372_036_832_400_000: "-infinity"}
_INFINITE_NANOS = {
    -29_575_808_000: "infinity",
    22_375_808_000: "-infinity",
    2**63 - 1: "infinity",
    -(2**63): "-infinity",
}
_INFINITE_DAYS = {
    "-5877611-06-21": "infinity",
    "-5877611-06-22": "-infinity",
    "-1701532-04-05": "infinity",  # in a snapshot
    "-1711471-07-22": "-infinity",
} | {
    values.date_text(ticks // 10**digits // 86_400): text
    for ticks, text in _INFINITE_TICKS.items()
    for digits in (3, 6)
}

Convert = Callable[[Any], Any]

_as_json = msgspec.json.Decoder(msgspec.Raw).decode


class Plan(NamedTuple):
    type: FieldType
    convert: Convert | None = None
    """It is never given null, and raises one of `CONVERSION_ERRORS`."""


def _bytes(value: bytes | str) -> bytes:
    return value if isinstance(value, bytes) else b64decode(value, validate=True)


def _integer(value: Any) -> int:
    if type(value) is not int:
        raise TypeError
    return value


def _temporal(from_ticks: Callable[[int], str], value: int | str) -> str:
    """These types have no time zone, though their text ends with `Z`."""
    text = value.removesuffix("Z") if isinstance(value, str) else from_ticks(_integer(value))
    return _INFINITE_DAYS.get(text.partition("T")[0], text) if text[:1] in "+-" else text


def _nano_timestamp(ticks: int) -> str:
    return _INFINITE_NANOS.get(ticks) or values.timestamp_text(9, "", ticks)


def _seconds(digits: int, ticks: int) -> Decimal:
    return values.scaled(_integer(ticks), digits)


def _variable_decimal(value: dict[str, Any]) -> Decimal:
    return values.decimal(_bytes(value["value"]), _integer(value["scale"]))


def _json(text: str) -> msgspec.Raw | None:
    """A delete may have an empty string for a column that the database did not send."""
    return None if text == "" else _as_json(text)


def _bits(length: int, value: bytes | str) -> str:
    return format(int.from_bytes(_bytes(value), "little"), "b").zfill(length)


def _time_plan(kind: ColumnType, from_ticks: Callable[[int], str]) -> Plan:
    return Plan(FieldType(kind), partial(_temporal, from_ticks))


_DATE = _time_plan("date", values.date_text)
_MILLI_TIME = _time_plan("time", partial(values.time_text, 3))
_MILLI_TIMESTAMP = _time_plan("timestamp", partial(values.timestamp_text, 3, ""))
_PLANS = {
    f"{_CONNECT}Date": _DATE,
    f"{_CONNECT}Time": _MILLI_TIME,
    f"{_CONNECT}Timestamp": _MILLI_TIMESTAMP,  # Debezium uses it only for those with no zone
    f"{_TIME}Date": _DATE,
    f"{_TIME}IsoDate": _DATE,
    f"{_TIME}Time": _MILLI_TIME,
    f"{_TIME}IsoTime": _MILLI_TIME,
    f"{_TIME}MicroTime": _time_plan("time", partial(values.time_text, 6)),
    f"{_TIME}NanoTime": _time_plan("time", partial(values.time_text, 9)),
    f"{_TIME}ZonedTime": Plan(FieldType("text")),
    f"{_TIME}Timestamp": _MILLI_TIMESTAMP,
    f"{_TIME}IsoTimestamp": _MILLI_TIMESTAMP,
    f"{_TIME}MicroTimestamp": _time_plan("timestamp", partial(values.timestamp_text, 6, "")),
    f"{_TIME}NanoTimestamp": _time_plan("timestamp", _nano_timestamp),
    f"{_TIME}ZonedTimestamp": Plan(FieldType("timestamptz")),
    f"{_TIME}Year": Plan(FieldType("integer")),
    f"{_TIME}Interval": Plan(FieldType("text")),
    f"{_TIME}MicroDuration": Plan(FieldType("decimal", 6), partial(_seconds, 6)),
    f"{_TIME}NanoDuration": Plan(FieldType("decimal", 9), partial(_seconds, 9)),
    "io.debezium.data.Json": Plan(FieldType("json"), _json),
    "io.debezium.data.VariableScaleDecimal": Plan(
        FieldType("decimal", VARIABLE_DECIMAL_SCALE), _variable_decimal
    ),
}


class Planner:
    """Plans each type once, as an Avro schema may use a named one any number of times."""

    def __init__(self) -> None:
        self._plans: dict[FieldType, Plan] = {}

    def plan(self, kind: FieldType) -> Plan:
        """Raises `Undecodable`, or for an invalid schema one of `CONVERSION_ERRORS`."""
        if kind not in self._plans:
            self._plans[kind] = self._logical(kind) or self._container(kind) or Plan(kind)
        return self._plans[kind]

    def _logical(self, kind: FieldType) -> Plan | None:
        name = kind.connect_name or ""
        if name == f"{_CONNECT}Decimal":
            return _decimal_plan(kind)
        if name == "io.debezium.data.Bits":
            length = int(kind.connect_parameters.get("length", 0))
            return Plan(FieldType("text"), partial(_bits, length * (length <= MAX_PADDED_BITS)))
        if name.startswith(_TIME) and name not in _PLANS and kind.type == "integer":
            raise Undecodable(
                f"the event has the type {name[:100]}, whose unit Headrace does not know. "
                "Choose another `time.precision.mode` on the connector"
            )
        return _PLANS.get(name)

    def _container(self, kind: FieldType) -> Plan | None:
        if kind.items and (convert := self.plan(kind.items).convert):
            return Plan(FieldType("json"), partial(_array, convert))
        if kind.values and (convert := self.plan(kind.values).convert):
            return Plan(FieldType("json"), partial(_map, convert))
        plans = {name: self.plan(member) for name, member in (kind.fields or {}).items()}
        if conversions := {name: plan.convert for name, plan in plans.items() if plan.convert}:
            members = {name: plan.type for name, plan in plans.items()}
            return Plan(FieldType("json", fields=members), partial(_struct, conversions))
        return None


def _decimal_plan(given: FieldType) -> Plan:
    scale = int(given.connect_parameters["scale"])
    kind = decimal_type(int(given.connect_parameters.get("connect.decimal.precision", 0)), scale)
    encoded = bytes if given.type == "text" else (bytes, str)

    def convert(value: Any) -> Decimal | str:
        if isinstance(value, encoded):
            number = values.decimal(_bytes(value), scale)
        else:
            number = Decimal(str(value))
        if not number.is_finite() or abs(number.adjusted()) > values.MAX_SCALE:
            raise ValueError
        digits = format(number, "f")
        return values.json_number(digits) if kind.type == "decimal" else digits

    return Plan(kind, convert)


def _array(convert: Convert, items: Any) -> list[Any]:
    if not isinstance(items, list):
        raise TypeError
    return [None if each is None else convert(each) for each in items]


def _map(convert: Convert, entries: Any) -> dict[Any, Any]:
    return {key: None if each is None else convert(each) for key, each in dict(entries).items()}


def _struct(conversions: dict[str, Convert], members: Any) -> Any:
    return members | {
        name: convert(members[name])
        for name, convert in conversions.items()
        if members[name] is not None
    }
