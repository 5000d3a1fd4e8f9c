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
), parts as (
    select to_regclass($1) union select relid from pg_partition_tree(to_regclass($1))
)
select nspname, relname, row_security_active(pg_class.oid) as has_row_security, columns.*,
    (select opcnamespace::regnamespace::text from unnest(indkey, indclass) as key (number, class)
        join pg_opclass on pg_opclass.oid = class where number = attnum) as key_operators,
    not indimmediate as has_deferrable_key,
    exists (select from pg_rewrite where ev_class = pg_class.oid) as has_rules,
    relkind = 'r' and exists (select from pg_inherits where inhparent = pg_class.oid) as has_heirs,
    exists (select from pg_constraint where confdeltype not in ('a', 'r')
        and confrelid in (table parts) and conrelid not in (table parts)) as cascades
from pg_class join pg_namespace on pg_namespace.oid = relnamespace
left join pg_index on indrelid = pg_class.oid and indisprimary, columns
where pg_class.oid = to_regclass($1) and relkind in ('r', 'p')
order by attnum
"""


@dataclass(frozen=True)
class Description:
    schema: str
    name: str
    columns: list[TableColumn]
    primary_key: dict[str, str]
    """For each of its columns, the schema of the operators that compare it, as SQL."""
    has_deferrable_key: bool
    has_row_security: bool
    """For this user. Such a table refuses COPY."""
    has_rules: bool
    has_heirs: bool
    """Whether other tables inherit from it. Partitions do not count."""
    cascades: bool
    """Whether deleting a row changes the rows of another table."""

    def why_unwritable(self, *, upserts: bool) -> str | None:
        if self.has_rules:
            return "it has rules, which COPY would ignore"
        if upserts and not self.primary_key:
            return "the mode `upsert` needs a primary key, and it has none"
        if upserts and self.has_deferrable_key:
            return "PostgreSQL cannot upsert on its primary key, which is deferrable"
        return None

    def why_no_deletes(self) -> str | None:
        if self.has_row_security:
            return "row security could silently keep rows from being deleted (give BYPASSRLS)"
        return "deletes would reach the tables that inherit from it" if self.has_heirs else None

    def why_not_replaceable(self, *, upserts: bool) -> str | None:
        if self.cascades and not upserts:
            return (
                "`replace` would delete every row, and a foreign key would then delete or change "
                "the rows of another table (the mode `upsert` deletes only the rows that are gone)"
            )
        return self.why_no_deletes()


async def describe(session: Any, table: str) -> Description | None:
    """`table` is written as in SQL. None if there is no such table, or if it is a view."""
    if not (rows := await session.fetch(_QUERY, table)):
        return None
    return Description(
        schema=rows[0]["nspname"],
        name=rows[0]["relname"],
        columns=list(map(_column, rows)),
        primary_key={row["attname"]: row["key_operators"] for row in rows if row["key_operators"]},
        has_deferrable_key=bool(rows[0]["has_deferrable_key"]),
        has_row_security=rows[0]["has_row_security"],
        has_rules=rows[0]["has_rules"],
        has_heirs=rows[0]["has_heirs"],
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
