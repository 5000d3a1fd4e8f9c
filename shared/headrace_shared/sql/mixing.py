"""Whether a source's steps make one row from others. Each answer errs on the safe side."""

from sqlglot import exp

from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import ColumnStep, Dedupe, Derive, Rename
from headrace_shared.sql.trees import tree_of_step

_PLAIN_CLAUSES = {"expressions", "from_", "where", "group", "having", "order", "distinct"}
_MIXES_ROWS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.TableSample)


def mixes_hosts(source: Source) -> bool:
    """Whether what one host answers can change the rows that come from another."""
    if source.collection is None:
        return False
    label: str | None = "_source"  # the column that tells a row's host, while there is one
    for step in source.normalise:
        match step:
            case Derive() if looks_across_rows(step.expression):
                return True
            case Dedupe() if step.columns and label not in step.columns:
                return True
            case Rename() if label in (step.column, step.to):
                label = step.to if step.column == label else None
            case Derive() | ColumnStep() if step.column == label:
                label = None
    return source.summarise is not None and not (label and carried_as(source.summarise, label))


def looks_across_rows(expression: str) -> bool:
    tree = tree_of_step(f"select (\n{expression}\n)")
    return not isinstance(tree, exp.Select) or _has_window_or_subquery(tree)


def carried_as(sql: str, column: str) -> set[str]:
    """The names, in lower case, under which a query gives the column unchanged.

    There are none unless each result row comes only from rows with that value in the column.
    """
    tree = tree_of_step(sql)
    if not isinstance(tree, exp.Select) or not _is_plain(tree):
        return set()
    names: dict[str, bool] = {}  # of two columns with one name, the first keeps it
    for output in tree.expressions:
        given = output.unalias()
        star = given.this if isinstance(given, exp.Column) else given
        if isinstance(star, exp.Star):
            names.setdefault(column.lower(), not any(star.args.values()))
        else:
            is_it = isinstance(given, exp.Column) and given.name.lower() == column.lower()
            names.setdefault(output.alias_or_name.lower(), is_it)
    return {name for name, is_it in names.items() if is_it}


def _is_plain(select: exp.Select) -> bool:
    """It filters and groups `data`, under that table's own column names, and does no more."""
    clauses = {name for name, clause in select.args.items() if clause}
    return (
        clauses <= _PLAIN_CLAUSES
        and not _has_window_or_subquery(select)
        and not select.find(*_MIXES_ROWS)
        and not any(distinct.args.get("on") for distinct in select.find_all(exp.Distinct))
        and not any(alias.columns for alias in select.find_all(exp.TableAlias))
    )


def _has_window_or_subquery(select: exp.Select) -> bool:
    nested = (query for query in select.find_all(exp.Select, exp.Pivot) if query is not select)
    return select.find(exp.Window) is not None or any(nested)
