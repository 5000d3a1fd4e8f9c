"""The DuckDB SQL that merges the hosts' partials, which it reads as the table `partials`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine
from headrace_query_runner.fetch.combine.hosts.collations import TextRule
from headrace_query_runner.fetch.combine.hosts.host_sql import WEIGHT
from headrace_query_runner.fetch.combine.merge.arithmetic import Arithmetic, Term, Unsupported, cast
from headrace_query_runner.fetch.combine.merge.expressions import Compiler
from headrace_query_runner.fetch.combine.merge.partial_rows import PartialRows
from headrace_query_runner.fetch.combine.planning.plan import Aggregate, Plan
from headrace_query_runner.fetch.combine.planning.query_text import as_written, quoted
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.rows import DECIMAL_DIGITS, type_name
from headrace_shared.sql.binding.statements import Value


class MergeSql:
    def __init__(
        self, plan: Plan, rows: PartialRows, values: Mapping[str, Value], *, knows_zone: bool
    ) -> None:
        self._plan, self._rows = plan, rows
        self._family = plan.engine.family
        self._math = Arithmetic(plan.engine, knows_zone)
        self._compiler = Compiler(self._math, self._atom, values)
        self._windows: dict[str, str] = {}

    def build(self) -> tuple[str, list[str]]:
        """The SQL, with its placeholders, and the names of its columns. Raises `CannotCombine`."""
        plan = self._plan
        names, terms = zip(*self._outputs(), strict=True)
        clauses = ["from partials"]
        keys = list(map(self._matched, plan.keys))
        if plan.keys == [SOURCE_COLUMN]:
            clauses.append(f"where {plan.with_role('rows')[0].name} > 0")
        if keys:
            clauses.append(f"group by {', '.join(keys)}")
        if plan.having:
            clauses.append(f"having {self._math.condition(self._term(plan.having))}")
        # Groups that tie stand in the order of their keys, and not in a new one each time.
        ties = [key if plan.engine.is_strict else f"{key} nulls first" for key in keys]
        if order := [*self._order(), *([] if plan.is_distinct else ties)]:
            clauses.append(f"order by {', '.join(order)}")
        if plan.limit is not None:
            clauses.append(f"limit {plan.limit}")
        if plan.offset:
            clauses.append(f"offset {plan.offset}")
        if self._windows:
            windows = "".join(f",\n  {sql} as {name}" for sql, name in self._windows.items())
            clauses[0] = f"from (select *{windows}\nfrom partials)"
        if plan.is_distinct and not all(t.is_exact for t in terms if t.kind == "text"):
            raise CannotCombine("`distinct` with `group by` on this text", "Remove one of the two.")
        select = "select distinct" if plan.is_distinct else "select"
        columns = ",\n  ".join(term.sql for term in terms)
        return "\n".join([f"{select} {columns}", *clauses]), list(names)

    def _outputs(self) -> Iterator[tuple[str, Term]]:
        for name, node in self._plan.outputs:
            partial = self._plan.partials.get(node.name)
            if partial and partial.role == "star":
                yield from self._star(partial.name)
            elif isinstance(node, exp.Column) and partial:
                term = self._atom(node.name)
                yield name, cast(term, "text") if term.kind == "null" else term
            else:
                yield name, self._math.returned(self._term(node))

    def _star(self, marker: str) -> Iterator[tuple[str, Term]]:
        """The columns before its marker. Those that the first host lacks come after all others."""
        names = self._rows.table.column_names
        own = {
            SOURCE_COLUMN,
            *self._plan.partials,
            *(name + WEIGHT for name in self._plan.partials),
        }
        end = names.index(marker)
        start = max(position for position in range(end) if names[position] in own) + 1
        positions = list(range(start, end))
        if marker == self._plan.with_role("star")[-1].name:
            positions += [n for n in range(end, len(names)) if names[n] not in own]
        return (
            (names[n], Term(f"#{n + 1}", type_name(self._rows.table.field(n).type)))
            for n in positions
        )

    def _order(self) -> Iterator[str]:
        for key in self._plan.order:
            term = self._math.returned(self._term(key.node))
            if term.kind == "text" and not term.sort_key:
                raise self._refusal(key.node)
            if term.kind != "null" and key.node.find(exp.Column):  # DuckDB refuses a constant
                direction = " desc" if key.is_descending else ""
                nulls = "first" if key.nulls_first else "last"
                yield f"{term.sort_key or term.sql}{direction} nulls {nulls}"

    def _term(self, node: exp.Expr) -> Term:
        try:
            return self._compiler.term(node)
        except Unsupported as error:
            raise self._refusal(error.args[0] if error.args else node) from None

    def _refusal(self, node: exp.Expr) -> CannotCombine:
        written = {name: each.text for name, each in self._plan.aggregates.items()} | {
            name: each.argument.text for name, each in self._plan.partials.items() if each.argument
        }

        def in_users_words(each: exp.Expr) -> exp.Expr:
            is_known = isinstance(each, exp.Column) and each.name in written
            return exp.Var(this=written[each.name]) if is_known else as_written(each)

        return CannotCombine(
            quoted(node.transform(in_users_words).sql(self._family)),
            "The merge cannot compute it exactly as the database does. Return its parts, and "
            "compute it in `summarise`. A condition on keys alone can go in `where`.",
        )

    def _column(self, name: str) -> Term:
        """A partial in one row of the table."""
        values = self._rows.table[name]
        if (
            values.type == pa.string()
            and values.null_count == len(values)
            and name != SOURCE_COLUMN
        ):
            return Term("null", "null")
        kind, scale = type_name(values.type), getattr(values.type, "scale", 0)
        if kind == "text":
            rule = self._rows.text_rules.get(
                name, TextRule("{}" if name == SOURCE_COLUMN else None)
            )
            sort_key = (
                name + WEIGHT if rule.uses_weights else rule.sort_key and rule.sort_key.format(name)
            )
            return Term(name, kind, is_exact=rule.is_exact, sort_key=sort_key)
        if self._family == "sqlite":
            return Term(name, kind, scale, is_loose=kind != "integer")
        is_loose = kind == "decimal" and not (scale or self._rows.has_reference_types)
        sql = f"{name}::decimal({DECIMAL_DIGITS}, {scale})" if kind == "decimal" else name
        return Term(sql, kind, scale, is_loose=is_loose, is_single=name in self._rows.singles)

    def _matched(self, name: str) -> str:
        rule = self._rows.text_rules.get(name)
        return name + WEIGHT if rule and rule.uses_weights else name

    def _atom(self, name: str) -> Term:
        if aggregate := self._plan.aggregates.get(name):
            return self._aggregate(aggregate)
        term = self._column(name)
        is_key = name in self._plan.keys and self._matched(name) == name
        if is_key or not self._plan.is_grouped:
            return term
        # Of the spellings that a collation finds equal, any one stands for all.
        return replace(
            term, sql=f"min({term.sql})", sort_key=term.sort_key and f"min({term.sort_key})"
        )

    def _aggregate(self, aggregate: Aggregate) -> Term:
        function, partials = aggregate.function, aggregate.partials
        if "key" in partials:
            return Term(
                f"count(distinct {SOURCE_COLUMN}) filter ({partials['count']} > 0)", "integer"
            )
        if function.startswith("percentile"):
            return self._percentile(aggregate)
        if "value" in partials:
            return self._of_distinct_values(aggregate)
        if function in ("min", "max"):
            term = self._column(partials[function])
            if term.sort_key in (None, term.sql):
                sql = f"{function}({term.sql})"
                return replace(term, sql=sql, sort_key=term.sort_key and sql)
            sql = f"arg_{function}({term.sql}, {term.sort_key})"
            return replace(term, sql=sql, sort_key=f"{function}({term.sort_key})")
        if function in ("bool_and", "bool_or"):
            return Term(f"{function}({partials[function]}::boolean)", "boolean")
        if function == "count":
            return Term(f"coalesce(sum({partials['count']}), 0)", "integer")
        part = self._math.number(self._column(partials["sum"]))
        total = replace(part, sql=f"sum({part.sql})", is_single=False)
        if function == "sum":
            return total
        count = f"sum({partials['count']})"
        return self._average(total, count) if function == "avg" else self._variance(aggregate, part)

    def _of_distinct_values(self, aggregate: Aggregate) -> Term:
        name = aggregate.partials["value"]
        count = f"count(distinct {self._matched(name)})"
        if aggregate.function == "count":
            return Term(count, "integer")
        value = self._math.number(self._column(name))
        total = replace(value, sql=f"sum(distinct {value.sql})")
        if aggregate.function == "avg":
            return self._average(total, count)
        if total.kind != "integer" or self._family in ("sqlite", "duckdb"):
            return total
        # PostgreSQL's is an integer or a decimal by the column's width, which is not known here.
        return replace(cast(total, "decimal"), is_loose=self._family == "postgres")

    def _average(self, total: Term, count: str) -> Term:
        divisor = Term(f"nullif({count}, 0)", "integer")
        is_float = total.kind == "float" or self._family == "sqlite"
        if is_float or (total.kind == "integer" and self._family == "duckdb"):
            return Term(f"({cast(total, 'float').sql} / {divisor.sql})", "float")
        return self._math.decimal_quotient(total, divisor)

    def _variance(self, aggregate: Aggregate, part: Term) -> Term:
        """Adds the spread within each partial to the spread between their means.

        Sums of squares would lose every digit where the values are large and close together.
        """
        count, within = aggregate.partials["count"], aggregate.partials["var_pop"]
        all_count, all_sum = self._window(f"sum({count})"), self._window(f"sum({part.sql})")
        offset = f"({part.sql} * {all_count} - {all_sum} * {count})::double / {count} / {all_count}"
        squares = f"sum({count} * ({within}::double + pow({offset}, 2))) filter ({count} > 0)"
        divisor = f"sum({count})" + (" - 1" if aggregate.function.endswith("samp") else "")
        sql = f"({squares} / nullif({divisor}, 0))"
        return Term(f"sqrt{sql}" if aggregate.function.startswith("stddev") else sql, "float")

    def _percentile(self, aggregate: Aggregate) -> Term:
        """Each value comes once from a host, with the number of rows that have it."""
        name = aggregate.partials["value"]
        value = self._column(name)
        sort_key, first = value.sort_key or value.sql, "max" if aggregate.is_descending else "min"
        rows = f"sum({aggregate.partials['rows']}) filter ({name} is not null)"
        direction = " desc" if aggregate.is_descending else ""
        rows_so_far = self._window(rows, f"order by {sort_key}{direction}")
        fraction = f"{aggregate.fraction!r}::double"

        def at(row_number: str) -> str:
            return f"arg_{first}({value.sql}, {sort_key}) filter ({rows_so_far} >= {row_number})"

        if aggregate.function == "percentile_disc":
            return replace(value, sql=at(f"ceil({fraction} * {self._window(rows)})"), sort_key=None)
        value = self._math.number(value)
        position = f"{fraction} * ({self._window(rows)} - 1)"
        low, high = (f"({at(f'{edge}({position}) + 1')})::double" for edge in ("floor", "ceil"))
        sql = f"({low} + ({high} - {low}) * min({position} % 1))"
        if value.kind == "decimal" and self._family == "duckdb":  # it keeps the column's scale
            truncated = f"trunc({sql}::decimal({DECIMAL_DIGITS}, {value.scale + 6}), {value.scale})"
            return Term(truncated, "decimal", value.scale)
        return Term(sql, "float")

    def _window(self, call: str, order: str = "") -> str:
        """The name of a column that holds this aggregate of each row's group."""
        keys = ", ".join(map(self._matched, self._plan.keys))
        frame = f"{keys and 'partition by '}{keys} {order}".strip()
        return self._windows.setdefault(
            f"{call} over ({frame})", f"_window{len(self._windows) + 1}"
        )
