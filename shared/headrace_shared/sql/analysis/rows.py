"""Whether a source's steps combine or reorder rows."""

from collections.abc import Set

from sqlglot import exp

from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import ColumnStep, Dedupe, Derive, Rename
from headrace_shared.sql.analysis.parsed import ParsedSql, sort_keys

_PLAIN_CLAUSES = {"expressions", "from_", "where", "group", "having", "order", "distinct"}
_MIXES_ROWS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.TableSample)
_USES_HASH_TABLE = (exp.Group, exp.Distinct, exp.Join, exp.SetOperation, exp.Window, exp.Pivot)


def has_random_order(sql: ParsedSql) -> bool:
    """DuckDB keeps the order of rows, except through a hash table, which its threads share."""
    if sql.tree is None or any(map(sort_keys, sql.tree.find_all(exp.Query))):
        return False
    return sql.tree.find(*_USES_HASH_TABLE) is not None


def mixes_hosts(source: Source) -> bool:
    """Whether one host's rows can change the result rows of another host."""
    if source.collection is None:
        return source.inputs is not None
    if not (label := host_column(source)):  # from here on, None once no column identifies the host
        return True
    for step in source.normalise:
        match step:
            case Derive() if reads_other_rows(step.expression):
                return True
            case Dedupe() if step.columns and label not in step.columns:
                return True
            case Rename() if label in (step.column, step.to):
                label = step.to if step.column == label else None
            case Derive() | ColumnStep() if step.column == label:
                label = None
    if source.summarise is None:
        return False
    return not (label and passed_through_as(ParsedSql.of_template(source.summarise), label))


def host_column(source: Source) -> str | None:
    """The column with each row's host, before any step. None if a row can be from several."""
    if not source.combine:
        return None if source.inputs else "_source"
    names = set(map(_selected_source, [source.query, *source.queries.values()]))
    return names.pop() if len(names) == 1 else None


def _selected_source(query: object) -> str | None:
    """A combined query has `_source` only if it names it. Its joins stay inside a member."""
    tree = ParsedSql.of_template(query).tree if isinstance(query, str) else None
    if not isinstance(tree, exp.Select) or not _is_plain(tree, _PLAIN_CLAUSES | {"joins"}):
        return None
    columns = (each for each in tree.expressions if isinstance(each.unalias(), exp.Column))
    return next((each.alias_or_name for each in columns if each.unalias().name == "_source"), None)


def reads_other_rows(expression: str) -> bool:
    tree = ParsedSql.of_template(f"select (\n{expression}\n)").tree
    return not isinstance(tree, exp.Select) or _has_window_or_subquery(tree)


def passed_through_as(sql: ParsedSql, column: str) -> set[str]:
    """The names, in lower case, under which a query returns the column unchanged.

    There are none unless each result row comes only from rows with that value in the column.
    """
    tree = sql.tree
    if not isinstance(tree, exp.Select) or not _is_plain(tree):
        return set()
    names: dict[str, bool] = {}  # of two columns with one name, the first keeps it
    for output in tree.expressions:
        value = output.unalias()
        star = value.this if isinstance(value, exp.Column) else value
        if isinstance(star, exp.Star):
            names.setdefault(column.lower(), not any(star.args.values()))
        else:
            is_the_column = isinstance(value, exp.Column) and value.name.lower() == column.lower()
            names.setdefault(output.alias_or_name.lower(), is_the_column)
    return {name for name, is_the_column in names.items() if is_the_column}


def _is_plain(select: exp.Select, allowed: Set[str] = _PLAIN_CLAUSES) -> bool:
    """Whether it only filters, groups and orders `data`, without renaming its columns."""
    clauses = {name for name, clause in select.args.items() if clause}
    return (
        clauses <= allowed
        and not _has_window_or_subquery(select)
        and not select.find(*_MIXES_ROWS)
        and not any(distinct.args.get("on") for distinct in select.find_all(exp.Distinct))
        and not any(alias.columns for alias in select.find_all(exp.TableAlias))
    )


def _has_window_or_subquery(select: exp.Select) -> bool:
    nested = (query for query in select.find_all(exp.Select, exp.Pivot) if query is not select)
    return select.find(exp.Window) is not None or any(nested)
