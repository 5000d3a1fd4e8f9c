"""How a query uses each column, so that a notice on a column marks only the results it affects.

A column counts as read unless the SQL shows that it is not.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from sqlglot import exp

from headrace_shared.core.notices import WHEN_COMPARED, WHEN_ORDERED, WHEN_READ, Code, Notice
from headrace_shared.sql.analysis.input_columns import InputColumn, without_number
from headrace_shared.sql.analysis.parsed import ParsedSql, qualifiers, sort_keys

_ADVICE = {
    Code.ABSENT_COLUMN_READ: "It was read as null there. Select the same columns on every host.",
    Code.COMPARED_AS_TEXT: "It was ordered or compared as text. Cast it to the type that you mean.",
    Code.NUMBERS_COMPARED_AS_TEXT: (
        "As text, 9 is more than 10. Cast it first, as in `x::double`, or round it in the query."
    ),
}
# The notice has no text until the column is ordered, which most queries never do.
_OWN_ORDER = "Column '{}' has an order of its own, which its text does not show."
# These can read columns without naming them.
_READS_ANY = (exp.Columns, exp.PositionalColumn, exp.Pivot, exp.Summarize, exp.Anonymous)
_ORDERS = (exp.Ordered, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Greatest, exp.Least)
_RANKS = (exp.Min, exp.Max, exp.Median, exp.Quantile, exp.PercentileDisc, exp.ArraySort)
# These return one of their input values, or a list of them.
_PASSES_VALUES = (
    *(exp.Alias, exp.Paren, exp.Column, exp.Distinct, exp.Coalesce, exp.Nullif, exp.Tuple),
    *(exp.AnyValue, exp.First, exp.Last, exp.Lag, exp.Lead, exp.ArrayAgg, exp.Window),
)


@dataclass(frozen=True)
class ColumnUse:
    returned_as: tuple[str, ...] = ()
    """The names under which the result has the column unchanged."""
    is_read: bool = False
    """Something is computed from its values, or rows are chosen or ordered by them."""
    is_compared: bool = False
    """It is read in a way that depends on its type, and not only cast, counted or tested."""
    is_ordered: bool = False
    """It is compared for more than equality."""


_ANY_USE = ColumnUse(is_read=True, is_compared=True, is_ordered=True)


def notices_after_sql(notices: Sequence[Notice], sql: ParsedSql) -> list[Notice]:
    """The notices on a DuckDB query's input, as they apply to its result."""
    columns = {notice.column for notice in notices if notice.column}
    return notices_after_uses(notices, column_uses(sql, columns))


def notices_after_join(
    notices: Mapping[str, Sequence[Notice]], columns: Mapping[str, Collection[str]], sql: ParsedSql
) -> list[Notice]:
    """The same for a query on several tables. Both mappings are by table."""
    tree = sql.tree
    if len(notices) == 1 or not isinstance(tree, exp.Query) or _reads_unnamed_columns(tree):
        return notices_after_sql(list(chain.from_iterable(notices.values())), sql)
    names = {table.lower(): set(map(str.lower, own)) for table, own in columns.items()}
    stored = set[str]().union(*names.values())
    numbered = [
        each
        for each in tree.find_all(exp.Column)
        if without_number(each.name) != each.name.lower() not in stored
    ]

    def use_of(table: str, column: str) -> ColumnUse:
        name = column.lower()
        if any(without_number(each.name) == name for each in numbered):
            return _ANY_USE
        others = {other: name in own for other, own in names.items() if other != table.lower()}
        mentions = InputColumn(list(_mentions(name, tree)), others).own_mentions()
        return _use_of(column, mentions, tree)

    after = (
        notices_after_uses(own, {n.column: use_of(table, n.column) for n in own if n.column})
        for table, own in notices.items()
    )
    return list(dict.fromkeys(chain.from_iterable(after)))


def notices_after_uses(notices: Iterable[Notice], uses: Mapping[str, ColumnUse]) -> list[Notice]:
    """A notice on a column that is not among `uses` stays as it is."""
    after = (
        _after_use(notice, uses[notice.column])
        if notice.column and notice.column in uses
        else [notice]
        for notice in notices
    )
    return list(dict.fromkeys(chain.from_iterable(after)))


def _after_use(notice: Notice, use: ColumnUse) -> Iterator[Notice]:
    """Once its column has been read, a notice is about the whole answer."""
    if use.is_read:
        code = WHEN_READ.get(notice.code, notice.code)
        code = WHEN_COMPARED.get(code, code) if use.is_compared else code
        code = WHEN_ORDERED.get(code, code) if use.is_ordered else code
        cause = notice.text or _OWN_ORDER.format(notice.column)
        text = notice.text if code == notice.code else f"{cause} {_ADVICE[code]}"
        yield Notice(code, text)
        if code != notice.code:
            return
    yield from (replace(notice, column=name) for name in use.returned_as)


def column_uses(sql: ParsedSql, columns: Iterable[str]) -> dict[str, ColumnUse]:
    if not (columns := list(columns)):
        return {}
    tree = sql.tree
    if not isinstance(tree, exp.Query) or _reads_unnamed_columns(tree):
        return dict.fromkeys(columns, _ANY_USE)
    return {column: _use_of(column, _mentions(column.lower(), tree), tree) for column in columns}


def _reads_unnamed_columns(tree: exp.Query) -> bool:
    tables = qualifiers(tree)
    return (
        any(map(_reads_any_column, tree.find_all(*_READS_ANY)))
        or any(join.method == "NATURAL" for join in tree.find_all(exp.Join))
        or any(_renames_by_position(alias) for alias in tree.find_all(exp.TableAlias))
        # A table's name, used as a value, is the whole row.
        or any(not c.table and c.name.lower() in tables for c in tree.find_all(exp.Column))
    )


def _reads_any_column(node: exp.Expr) -> bool:
    return not isinstance(node, exp.Anonymous) or node.name.lower() in ("query", "query_table")


def _renames_by_position(alias: exp.TableAlias) -> bool:
    return bool(alias.columns) and not isinstance(alias.parent, exp.Values | exp.Unnest)


def _use_of(column: str, mentions: Iterable[exp.Expr], tree: exp.Query) -> ColumnUse:
    returned, reads = [], []
    for node in mentions:
        output = node.parent if isinstance(node.parent, exp.Alias) else node
        select = output.parent
        if output.arg_key != "expressions" or not _is_only_returned(select, output):
            reads.append(node)
        elif select is tree:
            returned.append(output.alias or column)
        elif output.alias or not _is_derived_table(select):
            reads.append(node)
    compared = [node for node in reads if not _ignores_type(node)]
    is_ordered = any(_is_ordered(node, tree) for node in compared)
    return ColumnUse(tuple(returned), bool(reads), bool(compared), is_ordered)


def _mentions(name: str, tree: exp.Query) -> Iterator[exp.Expr]:
    """Each place that names the column, or a star that includes it."""
    for star in tree.find_all(exp.Star):
        # In a join, `exclude (a.price)` leaves in the price of `b`.
        is_joined = star.parent_select and star.parent_select.args.get("joins")
        excluded = star.args.get("except_") or ()
        left_out = {
            each.name.lower() for each in excluded if not (is_joined and each.text("table"))
        }
        if name not in left_out and not isinstance(star.parent, exp.Count):
            yield star.parent if isinstance(star.parent, exp.Column) else star
    for identifier in tree.find_all(exp.Identifier):
        parent = identifier.parent
        if identifier.name.lower() != name or isinstance(parent, exp.Table | exp.TableAlias):
            continue
        if isinstance(parent, exp.Column) and identifier.arg_key == "this":
            if parent.arg_key != "except_" and not _sorts_by_alias(parent):
                yield parent
        elif identifier.arg_key != "alias":  # in `using`, or as the object in `shop.id`
            yield identifier


def _sorts_by_alias(column: exp.Column) -> bool:
    """In `order by`, an output's alias takes precedence over an input column."""
    order = column.parent.parent if isinstance(column.parent, exp.Ordered) else None
    select = order.parent if order and not column.table else None
    outputs = select.expressions if isinstance(select, exp.Select) else []
    return any(output.alias.lower() == column.name.lower() for output in outputs)


def _is_only_returned(select: exp.Expr | None, output: exp.Expr) -> bool:
    """Nothing else in the select depends on this output, by its position or by its alias."""
    if not isinstance(select, exp.Select) or select.args.get("distinct"):
        return False
    if _renames(output):
        return False
    for clause in filter(None, (select.args.get("group"), select.args.get("order"))):
        keys = [key.this if isinstance(key, exp.Ordered) else key for key in clause.expressions]
        if clause.args.get("all") or any(_names_output(key, select, output) for key in keys):
            return False
    return not _uses_alias(select, output)


def _uses_alias(select: exp.Select, output: exp.Expr) -> bool:
    alias = output.alias.lower()
    columns = (each for each in select.find_all(exp.Column) if each.parent is not output)
    return bool(alias) and any(each.name.lower() == alias for each in columns)


def _names_output(key: exp.Expr, select: exp.Select, output: exp.Expr) -> bool:
    if key.is_int:
        return select.is_star or int(key.name) - 1 == output.index
    return key.name.lower() == "all"


def _is_derived_table(select: exp.Expr | None) -> bool:
    """Whether it is a CTE or in a `from`, so that only an outer query can use its columns."""
    parent = select.parent if select else None
    return isinstance(parent, exp.CTE) or isinstance(
        parent.parent if parent else None, exp.From | exp.Join
    )


def _ignores_type(node: exp.Expr) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Cast):
        return parent.to.this not in exp.DataType.TEXT_TYPES
    return isinstance(parent, exp.Count | exp.Is)


def _is_ordered(node: exp.Expr, tree: exp.Query, aliases: frozenset[str] = frozenset()) -> bool:
    """Follows the value through aliases, and through expressions that return it unchanged."""
    while node.parent and _passes_value(node.parent, node):
        node = node.parent
    select = node.parent
    if not isinstance(select, exp.Select) or node.arg_key != "expressions":
        is_key = isinstance(select, exp.ArgMin | exp.ArgMax) and node.arg_key == "expression"
        return is_key or isinstance(select, (*_ORDERS, *_RANKS, exp.Star))  # as in `* replace`
    if any(_names_output(key, select, node) for key in sort_keys(select)):
        return True
    if not (select is tree or _is_derived_table(select)) or _renames(node):
        return True
    if select is not tree and node.alias and _has_ordered_star(tree):
        return True
    if not (alias := node.alias.lower()) or alias in aliases:
        return False
    uses = (each for each in tree.find_all(exp.Column) if each.name.lower() == alias)
    return any(_is_ordered(each, tree, aliases | {alias}) for each in uses)


def _has_ordered_star(tree: exp.Query) -> bool:
    return tree.is_star and any(key.is_int or key.name.lower() == "all" for key in sort_keys(tree))


def _passes_value(parent: exp.Expr, node: exp.Expr) -> bool:
    if isinstance(parent, exp.Case | exp.If):
        return node.arg_key != "this"
    return isinstance(parent, _PASSES_VALUES) and node.arg_key not in ("partition_by", "on")


def _renames(output: exp.Expr) -> bool:
    return any(star.args.get("rename") for star in output.find_all(exp.Star))
