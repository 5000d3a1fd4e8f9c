"""The search path of a member that has a `schema`.

PostgreSQL skips a schema that is missing or forbidden, and looks for a missing table in the next
one. Either would give a tenant another's rows, so the schema is checked and `public` is left out.
But an extension's schema has to stay: without its operators, `citext` compares as plain text.
"""

import asyncio
import re
from collections.abc import Sequence

from headrace_query_runner.drivers.network import failures
from headrace_shared.sql.analysis.columns import read_unqualified
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.binding.dialects import POSTGRES
from headrace_shared.sql.binding.statements import Statement, Value
from headrace_shared.sql.scanner import quoted_name

# As a `name` it uses the index, but is cut to 63 bytes, so it is compared as text too.
_TENANT = """
select nspname::text, null::text from pg_catalog.pg_namespace
where nspname = $1::text::name and nspname::text = $1::text and has_schema_privilege(oid, 'usage')
"""
_EXTENSIONS = """
union select n.nspname::text, c.relname::text
from pg_catalog.pg_extension e
  join pg_catalog.pg_namespace n on n.oid = e.extnamespace
  left join pg_catalog.pg_class c on c.relnamespace = n.oid and c.relname = any($2::name[])
    and not exists (
      select 1 from pg_catalog.pg_class own
        join pg_catalog.pg_namespace tenant on tenant.oid = own.relnamespace
      where own.relname = c.relname and tenant.nspname = $1::text::name
    )
where n.nspname <> 'pg_catalog'
"""
_WORD = re.compile(r"[\w$]+")


def lookup(schema: str, sql: str, *, has_extensions: bool) -> Statement:
    """Lists the possible schemas, each with its tables that `sql` names and the tenant lacks."""
    if not has_extensions:
        return Statement(_TENANT, (Value("text", schema),))
    return Statement(_TENANT + _EXTENSIONS, (Value("text", schema), Value("text", _names_in(sql))))


async def setting(schema: str, sql: str, found: Sequence[tuple[str, str | None]]) -> str:
    """Takes the rows of `lookup`. `set` takes no bound value, so the names are quoted."""
    if (schema, None) not in found:
        raise failures.unknown_schema()
    read: set[str] = set()
    if lacking := {table for _, table in found if table}:
        read = await asyncio.to_thread(read_unqualified, ParsedSql(sql, "postgres"), lacking)
    left_out = {schema} | {name for name, table in found if table in read}
    path = [schema, *sorted({name for name, _ in found} - left_out)]
    return "set local search_path to " + ", ".join(map(quoted_name, path))


def _names_in(sql: str) -> tuple[str, ...]:
    names: set[str] = set()
    for kind, text in POSTGRES.syntax.scan(sql):
        if kind == "name":
            names.add(text[1:-1].replace('""', '"'))
        elif kind == "code":
            names.update(_WORD.findall(text), _WORD.findall(text.lower()))
    return tuple(names)
