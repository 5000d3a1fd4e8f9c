"""A table's columns, its rows, and what a write does to them."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from headrace_cli.demo.tidepool_stand_in.values import reader_for

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    type: str
    nullable: bool = True
    filled: Literal["credential", "received"] | None = None


Columns = Mapping[str, Column | str]


class Table:
    """An upsert table if it has a primary key, else an append table."""

    def __init__(
        self, name: str, columns: Columns, primary_key: Sequence[str], retain_rows: int | None
    ) -> None:
        self.name = name
        self.primary_key = list(primary_key)
        self._appended: deque[Row] = deque(maxlen=retain_rows)
        self._by_key: dict[tuple[object, ...], Row] = {}
        self.set_columns(columns)

    def set_columns(self, columns: Columns) -> None:
        """A column given as just a type is nullable, unless it is part of the key."""
        if missing := [name for name in self.primary_key if name not in columns]:
            raise ValueError(f"the key of {self.name} needs the columns {missing}")
        full = {
            name: Column(each, name not in self.primary_key) if isinstance(each, str) else each
            for name, each in columns.items()
        }
        self.readers = {name: reader_for(column.type) for name, column in full.items()}
        self.columns = full
        self._conform(self.rows())

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "mode": "upsert" if self.primary_key else "append",
            "primary_key": self.primary_key,
            "columns": [
                {"name": name, "type": each.type, "nullable": each.nullable, "encoding": "plain"}
                | ({"filled": each.filled} if each.filled else {})
                for name, each in self.columns.items()
            ],
            "rows": len(self),
        }

    def __len__(self) -> int:
        return len(self._appended) + len(self._by_key)

    def rows(self) -> list[Row]:
        return [*self._appended, *self._by_key.values()]

    def write(self, rows: list[Row], *, replace_all: bool) -> dict[str, int]:
        self._conform(rows)  # the columns may have changed since the rows were checked
        if not self.primary_key:
            self._appended.extend(rows)
            return {"written": len(rows), "replaced": 0, "missing": 0}
        latest = {tuple(row[name] for name in self.primary_key): row for row in rows}
        changed = [key for key, row in latest.items() if self._by_key.get(key) != row]
        replaced = sum(key in self._by_key for key in changed)
        if replace_all:
            replaced += len(self._by_key.keys() - latest.keys())
            self._by_key.clear()
        self._by_key.update(latest)
        return {"written": len(changed), "replaced": replaced, "missing": 0}

    def of_keys(self) -> "Table":
        """What the rows of a delete must fit."""
        columns = {name: self.columns[name] for name in self.primary_key}
        return Table(f"the key of {self.name}", columns, (), None)

    def delete(self, keys: list[Row]) -> dict[str, int]:
        named = (tuple(row[name] for name in self.primary_key) for row in keys)
        removed = sum(self._by_key.pop(key, None) is not None for key in named)
        return {"written": 0, "replaced": removed, "missing": len(keys) - removed}

    def _conform(self, rows: list[Row]) -> None:
        for row in rows:
            if row.keys() != self.columns.keys():
                kept = {name: row.get(name) for name in self.columns}
                row.clear()
                row.update(kept)
