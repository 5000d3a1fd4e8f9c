"""A column's type as its database declares it, and when two engines' types correspond."""

import re
from typing import NamedTuple

from headrace_shared.models.results import ColumnType

_NUMBER_SIZES = {
    "tinyint": 8,
    "smallint": 16,
    "mediumint": 24,
    "int": 32,
    "integer": 32,
    "bigint": 64,
    "hugeint": 128,
    "real": 32,
    "float": 32,
    "double": 64,
}
_SIZE = re.compile(r"\((\d+)(?:, ?(-?\d+))?\)")


class DeclaredType(NamedTuple):
    kind: ColumnType
    native: str
    """The database's own name for it, with its size. Empty if the driver does not list that."""
    is_size_enforced: bool = True

    @property
    def name(self) -> str:
        return self.native or self.kind

    def corresponds_to(self, other: "DeclaredType") -> bool:
        """For two engines: the same kind, and the same size if both have one."""
        sizes = {self._size(), other._size()} - {None}
        return self.kind == other.kind and len(sizes) < 2

    def _size(self) -> tuple[int, int] | None:
        """A number's bits and whether it is unsigned, a decimal's digits, or a text's length."""
        native = self.native.lower()
        if not (native and self.is_size_enforced):
            return None
        if self.kind in ("integer", "float"):
            word = re.split(r"\W", native)[0]
            bits = _NUMBER_SIZES.get(word.removeprefix("u"))  # DuckDB's `ubigint`
            return (bits, word.startswith("u") or "unsigned" in native) if bits else None
        if self.kind in ("decimal", "text") and (size := _SIZE.search(native)):
            return int(size[1]), int(size[2] or 0)
        return None
