"""What can be told about a step's SQL by reading it. Each answer errs on the safe side."""

from collections.abc import Iterable

from sqlglot import exp

from headrace_shared.sql.trees import table_names, tree_of_step

_SHUFFLES = (exp.Group, exp.Distinct, exp.Join, exp.SetOperation, exp.Window, exp.Pivot)
_CARRIES = (exp.Select, exp.Alias, exp.Ordered, exp.Group, exp.Count, exp.Is)
_NEEDS_ROWS = (exp.AggFunc, exp.Window, exp.Query)


def leaves_order_to_chance(sql: str) -> bool:
    """DuckDB keeps the rows' order, but not through a hash table that its threads share."""
    tree = tree_of_step(sql)
    if tree is None or any(query.args.get("order") for query in tree.find_all(exp.Query)):
        return False
    return tree.find(*_SHUFFLES) is not None


def divided_columns(sql: str) -> set[str]:
    """Those in an average or a division, in lower case."""
    tree = tree_of_step(sql)
    columns = tree.find_all(exp.Column) if tree else ()
    return {column.name.lower() for column in columns if column.find_ancestor(exp.Avg, exp.Div)}


def named_columns(sql: str) -> tuple[list[str], list[str]]:
    """What it names as plain columns, and what as objects, like the `shop` of `shop.id`."""
    if (tree := tree_of_step(sql)) is None:
        return [], []
    tables = table_names(tree)
    plain: list[str] = []
    objects: list[str] = []
    for column in tree.find_all(exp.Column):
        first, *rest = (part.name for part in column.parts)
        name, *members = rest if rest and first.lower() in tables else (first, *rest)
        if not column.is_star:
            (objects if members else plain).append(name)
    return plain, objects


def computes_from(sql: str, columns: Iterable[str]) -> bool:
    """Whether it does more with one of them than return, order, group or count it."""
    if not (names := {name.lower() for name in columns}):
        return False
    if (tree := tree_of_step(sql)) is None:
        return True
    for alias in reversed(list(tree.find_all(exp.Alias))):
        if any(column.name.lower() in names for column in alias.find_all(exp.Column)):
            names.add(alias.alias.lower())
    used = (column for column in tree.find_all(exp.Column) if column.name.lower() in names)
    return not all(_is_only_carried(column) for column in used)


def _is_only_carried(node: exp.Expr) -> bool:
    while isinstance(node.parent, exp.Min | exp.Max | exp.Distinct):
        node = node.parent
    return isinstance(node.parent, _CARRIES)


def without_computations(sql: str) -> str:
    """For no rows, where no value is ever computed. Each expression becomes a column of its own."""

    def simplified(node: exp.Expr) -> exp.Expr:
        column = node.find(exp.Column)
        if not column or not isinstance(node, exp.Func | exp.Binary) or node.find(*_NEEDS_ROWS):
            return node
        is_output = isinstance(node.parent, exp.Select) and node.arg_key == "expressions"
        return exp.alias_(column, node.sql("duckdb"), quoted=True) if is_output else column.copy()

    tree = tree_of_step(sql)
    return tree.transform(simplified).sql("duckdb") if tree else sql
