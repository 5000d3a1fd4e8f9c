"""Counts the rows since each column last had a value, to find fields that were renamed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from headrace_ingest_writer.mapping.rows import OMITTED, MappedRows
from headrace_shared.kafka.decoding import NULL

RECENT_ROWS = 1000


@dataclass
class NullStreaks:
    trailing: dict[str, int] = field(default_factory=dict)
    """For each column, how many nulls the rows end with."""
    with_values: set[str] = field(default_factory=set)

    def add(self, rows: MappedRows, watched: Collection[str]) -> None:
        """Deletes do not count, and a value that an update leaves unchanged is not null."""
        counted: Sequence[int] = range(rows.count)[::-1]
        if rows.actions:
            counted = [row for row in counted if rows.actions.get(row) != "delete"]
        if not counted:
            return
        for column, values in zip(rows.columns, rows.values, strict=True):
            if column.name in watched:
                nulls = self.trailing.get(column.name, 0) + len(counted)
                for count, row in enumerate(counted):
                    if not _is_null(values[row], is_update=row in rows.actions):
                        self.with_values.add(column.name)
                        nulls = count
                        break
                self.trailing[column.name] = nulls

    def after(self, stored: Mapping[str, int] | None) -> dict[str, int]:
        """A column that never had a value starts at the limit. One no longer mapped is dropped."""
        before = {**(stored or {}), **dict.fromkeys(self.with_values, 0)}
        return {
            name: min(before.get(name, RECENT_ROWS) + count, RECENT_ROWS)
            for name, count in self.trailing.items()
        } or before


def null_columns(stored: Mapping[str, int] | None) -> list[str]:
    return [name for name, streak in (stored or {}).items() if streak >= RECENT_ROWS]


def _is_null(value: object, *, is_update: bool) -> bool:
    return not is_update if value is OMITTED else value is None or value == NULL
