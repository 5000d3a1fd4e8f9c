"""The SQL that applies staged rows to a table, one by one and in order. No I/O.

Every value comes from the staging table, so only names are written into these statements.
"""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from headrace_ingest_writer.sinks.postgres.columns import PostgresType
from headrace_ingest_writer.sinks.postgres.description import Description
from headrace_ingest_writer.sinks.postgres.encoding import BatchLayout, Shape

STAGING_TABLE = "headrace_staged_rows"
STAGED_COLUMNS = ["number", "shape", "cells"]
_STAGING = f"pg_temp.{STAGING_TABLE}"
# It lasts as long as the session, since a new one for each batch would bloat the catalog.
CREATE_STAGING = (
    f"create temporary table if not exists {_STAGING} (number int primary key, shape text, "
    "cells bytea, refusal text, refused_column text) on commit delete rows"
)
SELECT_REFUSALS = (
    f"select refusal, number, refused_column from {_STAGING} where refusal is not null "
    "order by number"
)

# The SQLSTATEs that are no row's fault. That leaves its data, a constraint, a size, whatever a
# trigger raises, and the syntax error (42601) with which types such as tsvector refuse a value.
_NOT_A_ROWS_FAULT = "^(0|10|2[^23]|3|40|42(?!601)|5[3578]|72|F0|HV|XX)"
# A policy refuses a row with the state of a missing privilege.
_BY_POLICY = "violates row-level security"
SHAPES_IN_A_BLOCK = 128  # the database keeps a plan of about 100 KB for each
QUOTED_CHARACTERS = 500
NO_ROW_TO_UPDATE = (
    "the event leaves out a large value that did not change, and the table has no row to take it "
    "from. Have events carry it with REPLICA IDENTITY FULL on the source table"
)

# An error undoes the block, but not its variables. So the rows before the one at fault are applied
# again, and that row is refused once it fails first. A block for each row would use up a
# subtransaction for each.
_LOOP = """
#variable_conflict use_column
declare
  staged record; deleted record; deleted_by int;
  first_row int := {first}; last_row int := {last}; current_row int;
  message text; detail text; column_at_fault text;
begin
  while first_row <= {last} loop
    begin
      for each_row in first_row .. last_row loop
        current_row := each_row;
        select shape, {cells} as cells into staged from {staging} where number = each_row;
        case staged.shape {branches} end case;
      end loop;
      first_row := last_row + 1; last_row := {last};
    exception when others then
      if sqlstate ~ '{not_a_rows_fault}' and sqlerrm !~ '{by_policy}' then
        raise;
      elsif current_row > first_row then
        last_row := current_row - 1;
      else
        get stacked diagnostics message = message_text, detail = pg_exception_detail,
          column_at_fault = column_name;
        update {staging} set refused_column = nullif(column_at_fault, ''),
          refusal = left(concat_ws('. ', message, nullif(detail, '')), {quoted})
        where number = current_row;
        first_row := current_row + 1; last_row := {last};
      end if;
    end;
  end loop;
end
"""
_CELLS = "convert_from(cells, 'UTF8')::jsonb"


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def is_row_fault(sqlstate: str) -> bool:
    return not re.match(_NOT_A_ROWS_FAULT, sqlstate)


class Statements:
    def __init__(self, layout: BatchLayout, table: Description) -> None:
        types = {each.name: cast(PostgresType, each.type).unlimited for each in table.columns}
        values = {
            name: f"(staged.cells ->> {position})::{types[name]}"
            for position, (name, _) in enumerate(layout.columns)
        }
        self._target = f"{quoted(layout.schema, layout.table)} as target"
        self._values = {quoted(name): value for name, value in values.items()}
        self._key = list(map(quoted, layout.key))
        # The index's own `=`. That of an extension's type may be outside the search path.
        self._has_key = " and ".join(
            f"target.{quoted(name)}::{types[name]} operator({table.primary_key[name]}.=) "
            + values[name]
            for name in layout.key
        )

    def delete_all(self) -> str:
        """Not TRUNCATE, which would show an empty table to a reader with an older snapshot."""
        return f"delete from {self._target}"

    def delete_unstaged(self) -> str:
        staged = f"select from (select {_CELLS} as cells from {_STAGING}) as staged"
        return f"delete from {self._target} where not exists ({staged} where {self._has_key})"

    def apply(self, shapes: Sequence[Shape]) -> Iterator[str]:
        """`shapes` has each row's. A move stays in the block of the delete before it."""
        first, in_block = 0, set[Shape]()
        for row, shape in enumerate(shapes):
            is_full = len(in_block) >= SHAPES_IN_A_BLOCK and shape not in in_block
            if is_full and shape.action != "move":
                yield self._block(sorted(in_block), first, row - 1)
                first, in_block = row, set()
            in_block.add(shape)
        if in_block:
            yield self._block(sorted(in_block), first, len(shapes) - 1)

    def _block(self, shapes: Sequence[Shape], first: int, last: int) -> str:
        keeps_deleted = any(shape.action == "move" for shape in shapes)
        body = _LOOP.format(
            first=first,
            last=last,
            staging=_STAGING,
            cells=_CELLS,
            branches="\n".join(
                f"when '{shape.text}' then {self._for_shape(shape, keeps_deleted)}"
                for shape in shapes
            ),
            not_a_rows_fault=_NOT_A_ROWS_FAULT,
            by_policy=_BY_POLICY,
            quoted=QUOTED_CHARACTERS,
        )
        tag = f"$rows_{secrets.token_hex(8)}$"  # which no name in the body can contain
        return f"do {tag}{body}{tag}"

    def _for_shape(self, shape: Shape, keeps_deleted: bool) -> str:
        sent = {name: self._values[name] for at, name in enumerate(self._values) if shape.sends(at)}
        no_row = f"raise exception '{NO_ROW_TO_UPDATE}'"
        match shape.action:
            case "write":
                return self._insert(sent)
            case "update":
                changed = [name for name in sent if name not in self._key] or self._key
                values = ", ".join(f"{name} = {sent[name]}" for name in changed)
                update = f"update {self._target} set {values} where {self._has_key}"
                return f"{update}; if not found then {no_row}; end if;"
            case "delete":
                delete = f"delete from {self._target} where {self._has_key}"
                kept = "returning * into deleted; deleted_by := case when found then each_row end"
                return f"{delete} {kept if keeps_deleted else ''};"
            case "move":
                insert = self._insert({name: f"deleted.{name}" for name in self._values} | sent)
                return f"if deleted_by = each_row - 1 then {insert} else {no_row}; end if;"

    def _insert(self, values: Mapping[str, str]) -> str:
        row = f"({', '.join(values)}) values ({', '.join(values.values())})"
        insert = f"insert into {self._target} {row if values else 'default values'}"
        if not self._key:
            return f"{insert};"
        changes = ", ".join(f"{each} = excluded.{each}" for each in values if each not in self._key)
        action = f"update set {changes}" if changes else "nothing"
        return f"{insert} on conflict ({', '.join(self._key)}) do {action};"
