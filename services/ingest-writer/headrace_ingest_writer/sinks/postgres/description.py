"""Reads a table's description from PostgreSQL's catalog."""

from dataclasses import dataclass
from typing import Any

from headrace_ingest_writer.mapping.table import TableColumn
from headrace_ingest_writer.sinks.postgres.columns import PostgresType

# Each step of `layers` goes from a domain to its base type, or from an array to its items' type.
_QUERY = """
with recursive layers as (
    select attnum, atttypid as type, atttypmod as modifier, false as is_array,
        attnotnull as not_null, atthasdef or attidentity <> '' as has_default
    from pg_attribute where attrelid = to_regclass($1) and attnum > 0 and not attisdropped
  union all
    select attnum, case typtype when 'd' then typbasetype else typelem end,
        greatest(modifier, typtypmod), is_array or typtype <> 'd',
        not_null or (typnotnull and not is_array),
        has_default or (typdefault is not null and not is_array)
    from layers join pg_type on pg_type.oid = type
    where typtype = 'd' or typcategory = 'A'
), columns as (
    select layers.*, typname, attname, format_type(atttypid, atttypmod) as declared,
        format_type(type, -1) as unlimited, attgenerated <> '' or attidentity = 'a' as is_generated
    from layers join pg_type on pg_type.oid = type
    join pg_attribute on attrelid = to_regclass($1) and pg_attribute.attnum = layers.attnum
    where typtype <> 'd' and typcategory <> 'A'
)
select nspname, relname, relrowsecurity, columns.*,
    exists (select from pg_constraint where conrelid = pg_class.oid and contype = 'p'
        and attnum = any (conkey)) as is_key,
    exists (select from pg_constraint where confrelid = pg_class.oid and conrelid <> confrelid
        and confdeltype not in ('a', 'r')) as cascades
from pg_class join pg_namespace on pg_namespace.oid = relnamespace, columns
where pg_class.oid = to_regclass($1) and relkind in ('r', 'p')
order by attnum
"""


@dataclass(frozen=True)
class Description:
    schema: str
    name: str
    columns: list[TableColumn]
    primary_key: list[str]
    has_row_security: bool
    """Such a table refuses COPY."""
    cascades: bool
    """Whether deleting a row changes the rows of another table."""


async def describe(session: Any, table: str) -> Description | None:
    """`table` is written as in SQL. None if there is no such table, or if it is a view."""
    if not (rows := await session.fetch(_QUERY, table)):
        return None
    return Description(
        schema=rows[0]["nspname"],
        name=rows[0]["relname"],
        columns=list(map(_column, rows)),
        primary_key=[row["attname"] for row in rows if row["is_key"]],
        has_row_security=rows[0]["relrowsecurity"],
        cascades=rows[0]["cascades"],
    )


def _column(row: Any) -> TableColumn:
    unlimited = row["unlimited"] + "[]" * row["is_array"]
    kind = PostgresType(
        row["declared"], row["typname"], row["modifier"], row["is_array"], unlimited
    )
    return TableColumn(
        row["attname"],
        kind,
        nullable=not row["not_null"],
        is_filled=row["is_generated"],
        has_default=row["has_default"],
    )
