"""Checksums on a DuckDB file."""

from collections.abc import Sequence

from headrace_query_runner.checks.checksums.engines.base import (
    HASH_DIGITS,
    CommonType,
    Engine,
    Hash,
    HostColumn,
    ranked,
)

_CAST_AS_SENT = ("VARCHAR", "TEXT", "UUID", "ENUM")
_WIDE_INTEGERS = ("UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM")


class Duckdb(Engine):
    has_snapshots = False  # nobody can write to the file while it is open for a query
    max_keys_grouped = 4_000_000
    cost = 1

    def native_types_sql(self, names: Sequence[str], rows: str) -> str:
        types = ", ".join(f"typeof(any_value({self.quoted(name)}))" for name in names)
        return f"select {types} from ({rows})"

    def text(self, column: HostColumn, common: CommonType) -> str | None:
        value = column.sql
        match column.kind:
            case "integer" | "boolean":
                return f"{self.integer(column)}::varchar"
            case "decimal" if column.scale:
                # A decimal with no room for whole digits prints a half as `.5`.
                digits = f"regexp_replace({value}::varchar, '^(-?)[.]', '\\10.')"
                return f"rtrim(rtrim({digits}, '0'), '.')"
            case "float":
                mark = "'f' || " if column.native_type == "FLOAT" else ""
                return f"({mark}regexp_replace({value}::double::varchar, '[.]0$', ''))"
            case "date" if common.kind == "timestamp":
                return f"{value}::timestamp::varchar"
            case "timestamptz" if not column.native_type.endswith("_NS"):
                in_utc = f"make_timestamp(epoch_us({value}))::varchar"
                return f"if(isfinite({value}), {in_utc}, {value}::varchar)"
            case "binary" if column.native_type == "BLOB":
                return f"('x' || lower(hex({value})))"
            case "text" if column.native_type.upper().startswith(_CAST_AS_SENT):
                return f"{value}::varchar"
            case "json":
                text = value if column.native_type == "JSON" else f"to_json({value})"
                return f"({column.json_mark} || {text}::varchar)"
            case "decimal" | "date" | "time" | "timestamp":
                return f"{value}::varchar"
        return None

    def size(self, text: str) -> str:
        return f"strlen({text})"

    def hash(self, text: str, hashing: Hash) -> str:
        digest = f"sha256(encode('{hashing.seed}|' || {text}))"
        return f"('0x' || left({digest}, {HASH_DIGITS}))::int8"

    def bytewise(self, text: str) -> str:
        return f"encode({text})"

    def oddity(self, column: HostColumn, common: CommonType) -> str | None:
        value = column.sql
        if column.native_type.endswith("_NS"):
            return ranked(f"regexp_matches({value}::varchar, '[.][0-9]{{7}}')")
        if column.native_type in _WIDE_INTEGERS and common.kind != "float":
            size = f"abs({value}::double)"  # rounding only adds a bucket to the fetch
            return ranked(f"{size} >= {2.0**63}", f"{size} >= {float(common.overflows_at)}")
        return super().oddity(column, common)
