"""Drift: how the schemas of a collection's members differ."""

from typing import Literal

from headrace_shared.models.base import Model
from headrace_shared.models.results import Failure

DifferenceKind = Literal[
    "missing_table", "extra_table", "missing_column", "extra_column", "different_type"
]


class SchemaDifference(Model):
    kind: DifferenceKind
    """`missing` means that only the largest group has it, and `extra` that only this group has."""
    table: str
    column: str | None = None
    """Null if a whole table is missing or extra."""
    expected: str | None = None
    """The column's type in the largest group. Null if that has no such column."""
    found: str | None = None
    """The column's type in this group. Null if this has no such column."""


class DriftGroup(Model):
    hosts: list[str]
    """The labels of members with identical schemas, in the collection's order."""
    differences: list[SchemaDifference]
    """How their schema differs from the first group's."""
    differences_omitted: int = 0
    """How many more differences there are than `differences` lists."""


class UnansweredMember(Model):
    host: str
    outcome: Literal["unreachable", "failed"]
    error: Failure


class Drift(Model):
    complete: bool
    """True if the list of members is complete and every member answered."""
    groups: list[DriftGroup]
    """Largest first. Of two the same size, the one whose member comes first in the collection."""
    unanswered: list[UnansweredMember]
    """The members whose schema could not be read. They are in no group."""
    warnings: list[str] = []
    """Why the list of members may be incomplete."""
