"""The hosts' partials as one table, in the types of the engine that the query was written for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.base import NATIVE_TYPE_KEY
from headrace_query_runner.fetch.combine.engines import CannotCombine, Engine
from headrace_query_runner.fetch.combine.hosts.collations import (
    Collation,
    TextColumn,
    TextRule,
    text_rule,
)
from headrace_query_runner.fetch.combine.planning.plan import Partial, Plan
from headrace_query_runner.fetch.combine.planning.query_text import quoted
from headrace_query_runner.fetch.union import union
from headrace_shared.core.notices import Code, Notice
from headrace_shared.rows import type_name
from headrace_shared.rows.casts import cast_or_null, lost_values

_STAND_INS = {Code.KEPT_AS_TEXT, Code.NUMBERS_AS_TEXT, Code.FINE_TIMES}
_ADDED_UP = ("rows", "count", "sum", "var_pop")
_ABOUT_THE_UNION = {Code.COLUMN_ABSENT, Code.COLUMN_WIDENED, Code.COLUMN_RENAMED}


@dataclass(frozen=True)
class HostPartials:
    host: str
    engine: Engine
    tables: Sequence[pa.Table]
    collations: Mapping[str, Collation | str]
    """For each partial that is text on this host, and is compared."""


@dataclass(frozen=True)
class PartialRows:
    table: pa.Table
    notices: list[Notice]
    text_rules: dict[str, TextRule]
    singles: set[str]
    """The columns that the engine holds in single precision."""
    has_reference_types: bool
    """False if only other engines answered, so that an integer may have come as a decimal."""


def partial_rows(plan: Plan, hosts: Sequence[HostPartials], notices: list[Notice]) -> PartialRows:
    """Raises `CannotCombine`."""
    own = [host for host in hosts if host.engine.family == plan.engine.family]
    types = _reference_types(own) if len(own) < len(hosts) else {}
    tables = {
        host.host: [
            _converted(_with_precise_sums(table, plan), types, plan) for table in host.tables
        ]
        for host in hosts
    }
    table, notices = union(tables, notices, tagged=True)
    rules = {}
    for partial in plan.partials.values():
        if partial.role == "sum" or partial.is_matched or partial.is_ordered:
            values = table[partial.name]
            _require_own_type(partial, values, notices)
            if values.type == pa.string() and values.null_count < len(values):
                rules[partial.name] = _rule(plan, partial, values, hosts, own)
    fields = (field for host in own[:1] for table in host.tables[:1] for field in table.schema)
    singles = {field.name for field in fields if _native_type(field) in (b"real", b"float")}
    kept = [n for n in notices if not (n.code in _ABOUT_THE_UNION and _is_internal(n, plan))]
    return PartialRows(table, [_in_users_terms(n, plan) for n in kept], rules, singles, bool(own))


def _reference_types(own: Sequence[HostPartials]) -> dict[str, pa.DataType]:
    """Text says nothing, since SQLite calls an empty column that."""
    fields = (field for host in own for table in host.tables for field in table.schema)
    widest_last = sorted(fields, key=lambda field: getattr(field.type, "scale", 0))
    return {field.name: field.type for field in widest_last if field.type != pa.string()}


def _native_type(field: pa.Field) -> bytes | None:
    return field.metadata.get(NATIVE_TYPE_KEY) if field.metadata else None


def _with_precise_sums(table: pa.Table, plan: Plan) -> pa.Table:
    """PostgreSQL adds up a `real` in single precision, but averages it in double."""
    for partials in (each.partials for each in plan.aggregates.values() if "avg" in each.partials):
        field = table.field(partials["sum"])
        if _native_type(field) == b"real":
            total = pc.multiply(table[partials["avg"]], table[partials["count"]].cast(pa.float64()))
            table = table.set_column(table.schema.get_field_index(field.name), field.name, total)
    means = [each.name for each in plan.with_role("avg") if each.name in table.column_names]
    return table.drop_columns(means)


def _converted(table: pa.Table, types: Mapping[str, pa.DataType], plan: Plan) -> pa.Table:
    """MySQL's booleans are integers, its sums are decimals, and SQLite's dates are text."""
    for position, field in enumerate(table.schema):
        values, partial = table.column(position), plan.partials.get(field.name)
        role, wanted = partial and partial.role, types.get(field.name, field.type)
        if role in _ADDED_UP and wanted == pa.string() and values.null_count == len(values):
            wanted = pa.int64()  # SQLite calls a column with no values text
        if type_name(wanted) in (type_name(field.type), "json", "binary"):
            continue
        if field.type == pa.float64() and _is_noise_around(values, wanted):
            converted = values.cast(wanted)
        elif field.type == pa.float64() and role == "sum":
            continue  # as a decimal, its noise would pass for digits
        else:
            converted = cast_or_null(values, type_name(wanted))
        if not lost_values(values, converted):
            table = table.set_column(position, field.name, converted)
    return table


def _is_noise_around(floats: pa.ChunkedArray, wanted: pa.DataType) -> bool:
    """SQLite computes with decimals as floats, so 3 * 1.10 comes as 3.3000000000000003."""
    if not pa.types.is_decimal(wanted):
        return False
    if (pc.max(pc.abs(floats)).as_py() or 0) * 10**wanted.scale >= 2**53:
        return False  # a float no longer holds its last digit
    noise = pc.add(pc.multiply(pc.abs(floats), 1e-12), 1e-9)
    offsets = pc.abs(pc.subtract(floats, pc.round(floats, wanted.scale)))
    return bool(pc.all(pc.less_equal(offsets, noise)).as_py())


def _require_own_type(partial: Partial, values: pa.ChunkedArray, notices: list[Notice]) -> None:
    if values.null_count == len(values):
        return
    causes = [n for n in notices if n.column == partial.name and n.code in _STAND_INS]
    if values.type == pa.json_() or (values.type == pa.string() and causes):
        cause = (
            causes[0].text.replace(f"Column '{partial.name}'", "It") if causes else "It is json."
        )
        raise CannotCombine(
            f"{_sql_of(partial)}, whose values it cannot compare or add as the hosts do",
            f"{cause} Cast it to one number, date or text type.",
        )


def _rule(
    plan: Plan,
    partial: Partial,
    values: pa.ChunkedArray,
    hosts: Sequence[HostPartials],
    own: Sequence[HostPartials],
) -> TextRule:
    name = partial.name

    def collations(among: Sequence[HostPartials]) -> dict[str, Collation | str]:
        return {
            host.host: host.collations.get(name, Collation.UNKNOWN)
            for host in among
            if any(table[name].null_count < table.num_rows for table in host.tables)
        }

    # With no host to ask, assume only what holds for all of the engine's databases.
    unasked = "unknown" if plan.engine.family == "mysql" else Collation.UNKNOWN_ORDER
    reference = set(collations(own).values()) or {h.collations.get(name, unasked) for h in own}
    column = TextColumn(_sql_of(partial), values, collations(hosts), reference or {unasked})
    hosts_sorted = partial.role in ("min", "max") or not (plan.is_grouped or plan.limit is None)
    return text_rule(column, is_ordered=partial.is_ordered, hosts_sorted=hosts_sorted)


def _sql_of(partial: Partial) -> str:
    return quoted(partial.argument.text if partial.argument else "*")


def _is_internal(notice: Notice, plan: Plan) -> bool:
    """Whether it is about a column that only the merge reads, and not about one from `*`."""
    if notice.column in plan.partials:
        return True
    return plan.is_grouped or any(f"'{name}" in notice.text for name in plan.partials)


def _in_users_terms(notice: Notice, plan: Plan) -> Notice:
    """Moves a partial's notice to the output that returns it, or else to the whole result."""
    if not (partial := plan.partials.get(notice.column or "")):
        return notice
    returned_as = next((name for name, node in plan.outputs if node.name == partial.name), None)
    text = notice.text.replace(f"'{partial.name}'", _sql_of(partial))
    return replace(notice, text=text, column=returned_as)
