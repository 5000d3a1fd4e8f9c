"""Many hosts' rows as one table. Where they disagree, nothing is lost and a notice says so."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from headrace_query_runner.drivers.base import COLUMNS_UNKNOWN, NATIVE_TYPE_KEY
from headrace_query_runner.fetch.widening import as_json_values, widen
from headrace_shared.core.notices import Code, Notice, name_hosts
from headrace_shared.models.results import NUMBERS
from headrace_shared.rows import distinct_names, type_name

SOURCE_COLUMN = "_source"
SMALL_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class _HostTable:
    host: str
    rows: pa.Table


def union(
    tables_by_host: Mapping[str, Sequence[pa.Table]],
    notices: Sequence[Notice] = (),
    *,
    tagged: bool,
) -> tuple[pa.Table, list[Notice]]:
    """The rows in the order given. With `tagged`, `_source` is the first column.

    Also returns `notices`, renamed to the result's column names, with the union's own added.
    """
    parts = [_HostTable(host, rows) for host, tables in tables_by_host.items() for rows in tables]
    if not parts:
        return pa.table({}), list(notices)
    notices = list(notices)
    known = [part for part in parts if part.rows.schema.metadata != COLUMNS_UNKNOWN]
    if not known:
        notices.append(Notice(Code.COLUMNS_UNKNOWN, ""))
    parts = known or parts[:1]
    schema = parts[0].rows.schema
    if all(part.rows.schema.equals(schema, check_metadata=True) for part in parts[1:]):
        names, columns = schema.names, pa.concat_tables([part.rows for part in parts]).columns
    else:
        names, columns = _reconcile(parts, notices)
    renamed = distinct_names(names, reserved=[SOURCE_COLUMN]) if tagged else names
    final_names = dict(zip(map(str.lower, names), renamed, strict=True))
    notices = [replace(n, column=n.column and final_names.get(n.column.lower())) for n in notices]
    if tagged:
        notices += [
            Notice(
                Code.COLUMN_RENAMED,
                f"The query's own column '{old}' is named '{new}', since _source holds the host.",
            )
            for old, new in zip(names, renamed, strict=True)
            if old != new
        ]
        labels = [pa.repeat(pa.scalar(p.host, pa.string()), p.rows.num_rows) for p in parts]
        names, columns = [SOURCE_COLUMN, *renamed], [pa.chunked_array(labels), *columns]
    table = pa.Table.from_arrays(columns, names=names)
    # Arrow's kernels have a fixed cost for each chunk, and a fleet has a chunk from each host.
    if len(parts) > 1 and table.num_rows < len(parts) * SMALL_CHUNK_ROWS:
        table = table.combine_chunks()
    return table, notices


def _reconcile(
    parts: list[_HostTable], notices: list[Notice]
) -> tuple[list[str], list[pa.ChunkedArray]]:
    # Later steps cannot tell `SKU` from `sku`, so those are one column.
    positions = [
        {name.lower(): position for position, name in enumerate(part.rows.schema.names)}
        for part in parts
    ]
    number_texts = {str(n.column).lower() for n in notices if n.code == Code.NUMBERS_AS_TEXT}
    names, columns = [], []
    for key in dict.fromkeys(key for each in positions for key in each):
        found = [(part, each.get(key)) for part, each in zip(parts, positions, strict=True)]
        present = [(part, position) for part, position in found if position is not None]
        fields = [(part.host, part.rows.field(position)) for part, position in present]
        name = Counter(field.name for _, field in fields).most_common(1)[0][0]
        values_by_host = [part.rows.column(position) for part, position in present]
        # Where no type is declared, text is a string and not an encoded JSON document.
        is_json = any(
            each.type == pa.json_() for each in values_by_host if each.null_count < len(each)
        )
        is_declared = any(field.metadata for _, field in fields)
        widened = (
            as_json_values(values_by_host) if is_json and not is_declared else widen(values_by_host)
        )
        kind, remaining = widened[0].type, iter(widened)
        chunks: list[pa.Array] = []
        for part, position in found:
            is_absent = position is None
            chunks += [pa.nulls(part.rows.num_rows, kind)] if is_absent else next(remaining).chunks
        names.append(name)
        columns.append(pa.chunked_array(chunks, kind))
        notices += _missing_column_notices(name, [part for part, at in found if at is None], fields)
        notices += _case_notices(name, fields)
        notices += _type_notices(
            name, kind, fields, values_by_host, has_number_text=key in number_texts
        )
    return names, columns


def _missing_column_notices(
    name: str, lacking: list[_HostTable], fields: list[tuple[str, pa.Field]]
) -> list[Notice]:
    having = dict.fromkeys(host for host, _ in fields)
    if not (lacking := [part for part in lacking if part.host not in having]):
        return []
    hosts = name_hosts(part.host for part in lacking)
    text = (
        f"Column '{name}' is missing on {hosts}, whose rows have null. "
        f"It is on {name_hosts(having)}."
    )
    # Hosts with no rows add no null, so reading the column is then harmless.
    has_nulls = any(part.rows.num_rows for part in lacking)
    return [Notice(Code.COLUMN_ABSENT, text, name if has_nulls else None)]


def _case_notices(name: str, fields: list[tuple[str, pa.Field]]) -> list[Notice]:
    others = [host for host, field in fields if field.name != name]
    text = f"Column '{name}' is spelled in another case on {name_hosts(others)}."
    return [Notice(Code.COLUMN_RENAMED, text, name)] if others else []


def _type_notices(
    name: str,
    kind: pa.DataType,
    fields: list[tuple[str, pa.Field]],
    values_by_host: list[pa.ChunkedArray],
    *,
    has_number_text: bool,
) -> list[Notice]:
    hosts_by_type = defaultdict(list)
    for (host, field), values in zip(fields, values_by_host, strict=True):
        native = (field.metadata or {}).get(NATIVE_TYPE_KEY, b"").decode()
        # Where the data decides the type, as in SQLite, nulls say nothing about it.
        if native or values.null_count < len(values):
            hosts_by_type[type_name(field.type), native].append(host)
    # Decimals of two scales are one type, until together they need too many digits.
    if len(hosts_by_type) < 2 and (
        kind != pa.string() or not any(o == "decimal" for o, _ in hosts_by_type)
    ):
        return []
    rarest_first = sorted(hosts_by_type.items(), key=lambda item: len(item[1]))
    kinds = "; ".join(
        f"{f'{ours} ({native})' if native not in ('', ours) else ours} on {name_hosts(hosts)}"
        for (ours, native), hosts in rarest_first
    )
    text = f"Column '{name}' is {kinds}. The result has {type_name(kind)}, which loses nothing."
    filled = {
        type_name(values.type) for values in values_by_host if values.null_count < len(values)
    }
    if type_name(kind) not in ("text", "json") or filled <= {type_name(kind)}:
        return [Notice(Code.COLUMN_WIDENED, text, name)]
    are_numbers = filled - ({"text"} if has_number_text else set()) <= set(NUMBERS)
    return [Notice(Code.NUMBERS_AS_TEXT if are_numbers else Code.KEPT_AS_TEXT, text, name)]
