"""The SQL that asks a host of one engine for its partials."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import Engine
from headrace_query_runner.fetch.combine.hosts.portable import Translator
from headrace_query_runner.fetch.combine.planning.plan import ROW_LEVEL, Partial, Plan, SortKey
from headrace_query_runner.fetch.combine.planning.query_text import Fragment
from headrace_shared.sql.binding.statements import Value

WEIGHT = "_weight"
"""Ends the name of a column that holds MySQL's sort key for another column's text."""


class HostSql:
    """Its SQL still has `{{ name }}` placeholders. Raises `CannotCombine`."""

    def __init__(
        self, plan: Plan, engine: Engine, connection_type: str, values: Mapping[str, Value]
    ) -> None:
        self.plan = plan
        self.engine = engine
        self._is_mysql = engine.family == "mysql"
        self.is_translated = engine.family != plan.engine.family
        self._translator = Translator(plan.engine, engine, connection_type, values)
        self.with_clause, self._tables = plan.with_clause, f"from {plan.tables}"
        if self.is_translated:
            self._tables = " ".join(map(self.translated, _table_clauses(plan.tree, "where")))
            with_clause = plan.tree.args.get("with_")
            self.with_clause = self.translated(with_clause) if with_clause else ""

    def query(self, order: list[SortKey]) -> str:
        """`order` is that of the source's own query, whose engine decides where nulls sort."""
        select = self._groups() if self.plan.is_grouped else self._rows(order)
        return f"{self.with_clause}\n{select}".strip()

    def no_rows(self, columns: str) -> str:
        """A select that has only the types of its columns. It needs `with_clause` before it."""
        return f"select {columns} {self._tables} limit 0"

    def translated(self, node: exp.Expr) -> str:
        return self._translator.sql(node)

    def tables_of(self, node: exp.Expr) -> str:
        """The `from` clause of the select that the node is in."""
        return " ".join(map(self.translated, _table_clauses(node.parent_select or self.plan.tree)))

    def text(self, fragment: Fragment) -> str:
        return self.translated(fragment.node) if self.is_translated else fragment.text

    def _rows(self, order: list[SortKey]) -> str:
        plan, columns = self.plan, []
        for partial in plan.partials.values():
            marker = ", 0" if partial.role == "star" else ""  # shows where its columns end
            columns.append(f"{self._row_value(partial)}{marker} as {partial.name}")
        columns += [
            f"{_weight(self._row_value(partial))} as {partial.name}{WEIGHT}"
            for partial in self._weighed()
        ]
        select = f"select {', '.join(columns) or '0 as _row'}\n{self._tables}"
        if plan.limit is None:
            return select
        keys = [self._sort_key(key) for key in order if key.node.name in plan.partials]
        order_by = f"\norder by {', '.join(keys)}" if keys else ""
        return f"{select}{order_by}\nlimit {plan.limit + plan.offset}"

    def _sort_key(self, key: SortKey) -> str:
        name, direction = key.node.name, " desc" if key.is_descending else ""
        if not self._is_mysql:
            return f"{name}{direction} nulls {'first' if key.nulls_first else 'last'}"
        if key.nulls_first != key.is_descending:
            return f"{name}{direction}"
        return f"{name} is {'not ' if key.nulls_first else ''}null, {name}{direction}"

    def _groups(self) -> str:
        """Each set of values gets a select of its own. One select would send all their pairs."""
        values: list[Partial | None] = [*self.plan.with_role("value")]
        branches = [self._branch(own, is_first=not n) for n, own in enumerate(values or [None])]
        select = "\nunion all\n".join(branches)
        if weights := [f"{_weight(p.name)} as {p.name}{WEIGHT}" for p in self._weighed()]:
            return f"select partials.*, {', '.join(weights)}\nfrom (\n{select}\n) as partials"
        return select

    def _branch(self, own_value: Partial | None, *, is_first: bool) -> str:
        columns, grouped_by = [], []
        for partial in self.plan.partials.values():
            if partial.role == "avg" and self.engine.family != "postgres":
                continue  # only PostgreSQL adds up a `real` with less precision than it averages it
            is_row_level = partial.role in ROW_LEVEL
            sql = self._row_value(partial) if is_row_level else self._aggregate(partial)
            is_other_value = partial.role == "value" and partial is not own_value
            if is_other_value or not (is_first or is_row_level or partial.role == "rows"):
                sql = f"case when 1 = 0 then {sql} end"  # null, with the column's type
            columns.append(f"{sql} as {partial.name}")
            if is_row_level:
                grouped_by.append(str(len(columns)))
                if self._is_mysql and partial.is_matched and not is_other_value:
                    grouped_by.append(f"cast({sql} as binary)")  # the merge decides if `a` is `A`
        group_by = f"\ngroup by {', '.join(grouped_by)}" if grouped_by else ""
        return f"select {', '.join(columns) or 'count(*) as _rows'}\n{self._tables}{group_by}"

    def _row_value(self, partial: Partial) -> str:
        sql = self.text(partial.argument) if partial.argument else "1"
        if partial.condition:
            return f"case when {self.text(partial.condition)} then {sql} end"
        return sql

    def _aggregate(self, partial: Partial) -> str:
        function = "count" if partial.role == "rows" else partial.role
        sql = self.text(partial.argument) if partial.argument else "*"
        if self._is_mysql and partial.condition:  # it has no `filter`
            sql = self._row_value(partial)
        if function in ("bool_and", "bool_or") and not self.engine.is_strict:
            function, sql = "min" if function == "bool_and" else "max", f"({sql}) <> 0"
        if function == "var_pop" and self._is_mysql:
            sql = f"({sql}) + 0e0"  # or it rounds the variance to a few more digits than the column
        call = f"{function}({sql})"
        if partial.condition and not self._is_mysql:
            call += f" filter (where {self.text(partial.condition)})"
        if function == "avg":  # null for any other type, which costs the least to send
            total = self._aggregate(replace(partial, role="sum"))
            return f"case when pg_typeof({total}) = 'real'::regtype then {call}::text::float8 end"
        is_long = function == "var_pop" and self.engine.family == "postgres"
        return f"cast({call} as float8)" if is_long else call

    def _weighed(self) -> list[Partial]:
        compared = (p for p in self.plan.partials.values() if p.is_matched or p.is_ordered)
        return list(compared) if self._is_mysql else []


def _table_clauses(select: exp.Expr, *more: str) -> list[exp.Expr]:
    parts = select.args
    clauses = [parts.get("from_"), *(parts.get("joins") or []), *map(parts.get, more)]
    return [clause for clause in clauses if clause]


def _weight(sql: str) -> str:
    """Equal for texts that the collation finds equal, and in its order. Most ignore end spaces."""
    text = f"concat({sql})"
    return f"weight_string(if({text} = concat({sql}, ' '), rtrim({text}), {text}))"
