"""PostgreSQL's column types, as a mapping sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from headrace_ingest_writer.mapping import values
from headrace_ingest_writer.mapping.table import DataType
from headrace_ingest_writer.mapping.values import Converter
from headrace_ingest_writer.sinks.postgres.values import (
    INFINITE_TIMES,
    NOT_FINITE,
    TIME_TEXTS,
    Array,
    Bytes,
    CoarseTime,
    Float,
    Numeric,
    OnlyNull,
    OrOneOf,
)
from headrace_shared.models.pipelines import MappingType, TimeUnit
from headrace_shared.models.results import ColumnType

NO_MODIFIER = -1

_HEADER_BYTES = 4  # which the modifiers of text and numeric include
_MICROSECOND_DIGITS = 6
_ALL_INTERVAL_FIELDS = 0x7FFF
_LOSSY = ("money", "name", "char")  # "char" is the internal type of one byte, and not char(n)
_BITS = {"int2": 16, "int4": 32, "int8": 64}
_TEXT_TYPES: Sequence[MappingType] = ("text", "uuid", "json")
# Any other type, such as an enum or inet, takes a string that the database validates.
_KINDS: dict[str, tuple[ColumnType, Sequence[MappingType]]] = {
    "bool": ("boolean", ("boolean",)),
    "int2": ("integer", ("integer", "bigint")),
    "int4": ("integer", ("integer", "bigint")),
    "int8": ("integer", ("bigint", "integer")),
    "float4": ("float", ("float", "integer", "bigint", "decimal")),
    "float8": ("float", ("float", "integer", "bigint", "decimal")),
    "numeric": ("decimal", ("decimal", "integer", "bigint", "float")),
    "date": ("date", ("date",)),
    "timestamp": ("timestamp", ("timestamp",)),
    "timestamptz": ("timestamptz", ("timestamp",)),
    "uuid": ("text", ("uuid", "text")),
    "json": ("text", ("json", "text")),
    "jsonb": ("text", ("json", "text")),
    "text": ("text", _TEXT_TYPES),
    "varchar": ("text", _TEXT_TYPES),
    "bpchar": ("text", _TEXT_TYPES),
}


@dataclass(frozen=True)
class PostgresType(DataType):
    scalar: str
    """The name in `pg_type`, below any domains and arrays."""
    modifier: int
    is_array: bool
    unlimited: str
    """As SQL, with no length: a cast to varchar(3) cuts a string that an assignment refuses."""

    @property
    def api_type(self) -> ColumnType:
        return "text" if self.is_array or self.scalar not in _KINDS else _KINDS[self.scalar][0]

    @property
    def mapping_types(self) -> Sequence[MappingType]:
        if self._is_lossy:
            return ()
        if self.is_array:
            return ("json",)
        return _KINDS[self.scalar][1] if self.scalar in _KINDS else ("text",)

    def converter(self, mapping_type: MappingType | None, unit: TimeUnit | None) -> Converter:
        if self._is_lossy:
            return OnlyNull(self.name)
        if self.is_array:
            item = self._scalar_converter(None, None)
            return Array(item, has_json_items=isinstance(item, values.JsonText))
        return self._scalar_converter(mapping_type, unit)

    @property
    def _is_lossy(self) -> bool:
        if self.scalar == "interval" and self.modifier != NO_MODIFIER:
            return self.modifier >> 16 != _ALL_INTERVAL_FIELDS
        return self.scalar in _LOSSY

    def _scalar_converter(self, mapped: MappingType | None, unit: TimeUnit | None) -> Converter:
        match self.scalar:
            case "bool":
                return values.BOOLEAN
            case "int2" | "int4" | "int8":
                bits = _BITS[self.scalar]
                return values.whole_number(min(bits, 32) if mapped == "integer" else bits)
            case "float4" | "float8":
                number = Float(is_single=self.scalar == "float4", takes_strings=mapped == "decimal")
                return OrOneOf(number, NOT_FINITE)
            case "numeric":
                return OrOneOf(self._numeric(), NOT_FINITE)
            case "date":
                return OrOneOf(values.DATE, INFINITE_TIMES)
            case "timestamp" | "timestamptz":
                return OrOneOf(self._timestamp(mapped, unit), INFINITE_TIMES)
            case "time" | "timetz" | "interval":
                return CoarseTime(TIME_TEXTS[self.scalar], self._second_digits)
            case "bytea":
                return Bytes()
        return self._text(mapped)

    def _timestamp(self, mapped: MappingType | None, unit: TimeUnit | None) -> Converter:
        moment = values.timestamp(self.scalar == "timestamptz", unit, is_mapped=mapped is not None)
        digits = self._second_digits
        return CoarseTime(moment, digits) if digits < _MICROSECOND_DIGITS else moment

    def _text(self, mapped: MappingType | None) -> Converter:
        if mapped == "json" or (mapped is None and self.scalar in ("json", "jsonb")):
            return values.JsonText()
        if self.scalar not in ("varchar", "bpchar") or self.modifier == NO_MODIFIER:
            return values.TEXT
        length = self.modifier - _HEADER_BYTES  # the database would drop spaces beyond it
        expected = f"a string of at most {length} characters"
        return values.Typed(Annotated[str, Meta(max_length=length)], expected)

    @property
    def _second_digits(self) -> int:
        return min(self.modifier & 0xFFFF, _MICROSECOND_DIGITS)

    def _numeric(self) -> Converter:
        if self.modifier == NO_MODIFIER:
            return Numeric(None)
        limits = self.modifier - _HEADER_BYTES
        precision, scale = limits >> 16, ((limits & 0x7FF) ^ 1024) - 1024  # 11 bits, signed
        if 0 <= scale <= precision:
            return values.ExactDecimal(precision, scale)
        return Numeric((precision, scale))
