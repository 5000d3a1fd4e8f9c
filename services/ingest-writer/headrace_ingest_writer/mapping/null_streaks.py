"""Counts the rows since each column last had a value, to find fields that were renamed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

RECENT_ROWS = 1000


@dataclass
class NullStreaks:
    """For a run of rows. A stored streak of `RECENT_ROWS` means that no recent row had a value."""

    trailing: dict[str, int] = field(default_factory=dict)
    """For each column, how many nulls the rows end with."""
    with_values: set[str] = field(default_factory=set)

    def add(self, name: str, is_null: Sequence[bool]) -> None:
        if False in is_null:
            self.with_values.add(name)
            self.trailing[name] = is_null[::-1].index(False)
        elif is_null:
            self.trailing[name] = self.trailing.get(name, 0) + len(is_null)

    def after(self, stored: Mapping[str, int] | None) -> dict[str, int]:
        """A column that never had a value starts at the limit. One no longer mapped is dropped."""
        stored = stored or {}
        before = stored | dict.fromkeys(self.with_values, 0)
        return {
            name: min(before.get(name, RECENT_ROWS) + count, RECENT_ROWS)
            for name, count in self.trailing.items()
        } or dict(stored)


def null_columns(stored: Mapping[str, int] | None) -> list[str]:
    return [name for name, streak in (stored or {}).items() if streak >= RECENT_ROWS]
