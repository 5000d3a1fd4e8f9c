"""Finds whether a query's result depends on the session's time zone. If unsure, it says yes."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from sqlglot import exp

from headrace_query_runner.drivers.sql.mysql import literals
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.binding.dialects import MYSQL
from headrace_shared.sql.binding.statements import Statement

_COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_SAME_INSTANT = (exp.Paren, exp.Min, exp.Max, exp.Alias)
_NEEDS_NO_CLOCK = (exp.Ordered, exp.Group, exp.Count, exp.Distinct, exp.Is)
_PRESENT = (
    exp.CurrentDate,
    exp.CurrentTime,
    exp.CurrentTimestamp,
    exp.Localtime,
    exp.Localtimestamp,
)
_PRESENT_BY_NAME = {"now", "sysdate", "curtime"}


@dataclass
class ZoneUse:
    cause: str | None = None
    """The part of the query that needs the zone's offsets at other times than now."""
    reads_present: bool = False
    beside_timestamps: set[int] = field(default_factory=set)
    """The positions of the bound values that are compared with a TIMESTAMP."""


def parsed(statement: Statement) -> exp.Expr | None:
    """Each bound value is a placeholder that is named after its position."""
    positions = itertools.count()
    sql = literals.with_literals(statement, MYSQL.syntax, lambda _: f":p{next(positions)}")
    return ParsedSql(sql, "mysql").tree


def names_in(query: exp.Expr) -> set[str]:
    """Every name that may be a database, a table, a view or a stored function."""
    names = {part.name for table in query.find_all(exp.Table) for part in table.parts}
    names |= {call.name for call in query.find_all(exp.Anonymous)}
    names |= {dot.this.name for dot in query.find_all(exp.Dot)}
    return names | {name.lower() for name in names}


def zone_use(
    query: exp.Expr, values: Sequence[object], columns: Iterable[tuple[str, str]]
) -> ZoneUse:
    """`columns` has the name and the type of each column of the tables that the query names."""
    types: dict[str, set[str]] = {}
    for name, kind in columns:
        types.setdefault(name.lower(), set()).add(kind.lower())
    return _Analysis(query, values, types).use()


class _Analysis:
    def __init__(
        self, query: exp.Expr, values: Sequence[object], types: dict[str, set[str]]
    ) -> None:
        self._query = query
        self._values = values
        self._use = ZoneUse()
        self._possible = {name for name, kinds in types.items() if "timestamp" in kinds}
        self._others = {name for name, kinds in types.items() if kinds != {"timestamp"}}
        aliases = list(query.find_all(exp.Alias))
        while (
            renamed := {
                each.alias.lower() for each in aliases if self._name_of(each) in self._possible
            }
            - self._possible
        ):
            self._possible |= renamed
        self._others |= {each.alias.lower() for each in aliases if not self._is_timestamp(each)}

    def use(self) -> ZoneUse:
        for node in self._query.walk():
            self._use.reads_present |= isinstance(node, _PRESENT) or _call(node) in _PRESENT_BY_NAME
            if not self._use.cause and self._needs_clock(node):
                self._use.cause = f"`{node.sql('mysql')}`"
        return self._use

    def _needs_clock(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return node.name.lower() in self._possible and not self._stays_an_instant(node)
        if _call(node) == "unix_timestamp":
            return not all(map(self._is_timestamp, node.expressions))
        if isinstance(node, exp.SessionParameter):
            return node.name.lower() == "time_zone"
        if isinstance(node, exp.TableAlias):  # a list of names hides which column is which
            return bool(node.columns and self._possible)
        return isinstance(node, exp.UnixToTime) or _call(node) == "from_unixtime"

    def _stays_an_instant(self, node: exp.Expr) -> bool:
        parent = node.parent
        if isinstance(parent, _SAME_INSTANT):
            return self._stays_an_instant(parent)
        if isinstance(parent, exp.Select):
            return self._is_returned_as_instant(node, parent)
        if isinstance(parent, (*_COMPARISONS, exp.In)):
            return all(self._compares_as_instant(side) for side in parent.iter_expressions())
        if isinstance(parent, exp.Window):
            return node.arg_key == "partition_by" or self._stays_an_instant(parent)
        return isinstance(parent, _NEEDS_NO_CLOCK) or _call(parent) == "unix_timestamp"

    def _is_returned_as_instant(self, node: exp.Expr, select: exp.Select) -> bool:
        """False in a union with a DATETIME, and in a subquery whose value an expression uses."""
        whole: exp.Expr = select
        while isinstance(whole.parent, exp.SetOperation | exp.Subquery):
            whole = whole.parent
        beside = (
            branch.expressions[node.index or 0 :][:1]
            for branch in whole.walk(prune=lambda part: isinstance(part, exp.Select))
            if isinstance(branch, exp.Select) and branch is not select
        )
        is_a_table = whole.parent is None or isinstance(whole.parent, exp.From | exp.Join | exp.CTE)
        return is_a_table and all(other and self._is_timestamp(other[0]) for other in beside)

    def _compares_as_instant(self, side: exp.Expr) -> bool:
        if not isinstance(side, exp.Placeholder):
            return self._is_timestamp(side)
        position = int(side.name.removeprefix("p"))
        self._use.beside_timestamps.add(position)
        return isinstance(self._values[position], date | None)

    def _is_timestamp(self, node: exp.Expr) -> bool:
        name = self._name_of(node)
        return name in self._possible and name not in self._others

    def _name_of(self, node: exp.Expr) -> str | None:
        while isinstance(node, (*_SAME_INSTANT, exp.Window)):
            node = node.this
        return node.name.lower() if isinstance(node, exp.Column) else None


def _call(node: exp.Expr | None) -> str | None:
    return node.name.lower() if isinstance(node, exp.Anonymous) else None
