"""The SQL that applies staged rows to a table, one by one and in order. No I/O.

Every value comes from the staging table, so only names are written into these statements.
"""

import secrets
from collections.abc import Mapping, Sequence

from headrace_ingest_writer.sinks.postgres.encoding import BatchLayout, Shape

# The classes of SQLSTATE that are one row's fault: its data, a constraint, a size, a trigger's
# `raise`, and the syntax error with which types such as tsvector refuse a value.
ROW_FAULTS = ("22000", "23000", "54000", "P0000", "42601")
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
  first_row int := 0; last_row int := {last}; current_row int;
  message text; detail text; column_at_fault text;
begin
  while first_row <= {last} loop
    begin
      for each_row in first_row .. last_row loop
        current_row := each_row;
        select * into staged from {staging} where number = each_row;
        case staged.shape {branches} end case;
      end loop;
      first_row := last_row + 1; last_row := {last};
    exception when {faults} then
      if current_row > first_row then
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


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def is_row_fault(sqlstate: str) -> bool:
    return sqlstate in ROW_FAULTS or f"{sqlstate[:2]}000" in ROW_FAULTS


class Statements:
    def __init__(self, layout: BatchLayout, unlimited_types: Mapping[str, str]) -> None:
        self._target = f"{quoted(layout.schema, layout.table)} as target"
        self._names = [quoted(name) for name, _ in layout.columns]
        self._values = {
            quoted(name): f"convert_from(staged.cell_{position}, 'UTF8')::{unlimited_types[name]}"
            for position, (name, _) in enumerate(layout.columns)
        }
        self._key = list(map(quoted, layout.key))
        self._has_key = " and ".join(f"target.{each} = {self._values[each]}" for each in self._key)
        self._cells = [f"cell_{position}" for position in range(len(self._names))]
        self.staged_columns = ["number", "shape", *self._cells]
        # One for each width lasts as long as the session, so that the catalog does not bloat.
        self.staging_name = f"headrace_staged_{len(self._cells)}"
        self._staging = f"pg_temp.{self.staging_name}"

    def create_staging(self) -> str:
        cells = "".join(f", {each} bytea" for each in self._cells)
        return (
            f"create temporary table if not exists {self._staging} (number int primary key, "
            f"shape text, refusal text, refused_column text{cells}) on commit delete rows"
        )

    def delete_all(self) -> str:
        """Not TRUNCATE, which would show an empty table to a reader with an older snapshot."""
        return f"delete from {self._target}"

    def delete_unstaged(self) -> str:
        staged = f"select from {self._staging} as staged where {self._has_key}"
        return f"delete from {self._target} where not exists ({staged})"

    def apply(self, shapes: Sequence[Shape], row_count: int) -> str:
        keeps_deleted = any(shape.action == "move" for shape in shapes)
        body = _LOOP.format(
            last=row_count - 1,
            staging=self._staging,
            branches="\n".join(
                f"when '{shape.text}' then {self._for_shape(shape, keeps_deleted)}"
                for shape in shapes
            ),
            faults=" or ".join(f"sqlstate '{each}'" for each in ROW_FAULTS),
            quoted=QUOTED_CHARACTERS,
        )
        tag = f"$rows_{secrets.token_hex(8)}$"  # which no name in the body can contain
        return f"do {tag}{body}{tag}"

    def refusals(self) -> str:
        return (
            f"select refusal, number, refused_column from {self._staging} "
            "where refusal is not null order by number"
        )

    def _for_shape(self, shape: Shape, keeps_deleted: bool) -> str:
        sent = {name: self._values[name] for at, name in enumerate(self._names) if shape.sends(at)}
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
                insert = self._insert({name: f"deleted.{name}" for name in self._names} | sent)
                return f"if deleted_by = each_row - 1 then {insert} else {no_row}; end if;"

    def _insert(self, values: Mapping[str, str]) -> str:
        row = f"({', '.join(values)}) values ({', '.join(values.values())})"
        insert = f"insert into {self._target} {row if values else 'default values'}"
        if not self._key:
            return f"{insert};"
        changes = ", ".join(f"{each} = excluded.{each}" for each in values if each not in self._key)
        action = f"update set {changes}" if changes else "nothing"
        return f"{insert} on conflict ({', '.join(self._key)}) do {action};"
