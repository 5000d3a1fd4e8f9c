"""Whether a query counts or sums a sample's rows without their weights."""

from sqlglot import exp

from headrace_shared.sql.analysis.parsed import (
    ParsedSql,
    column_names,
    query_behind,
    sources_of,
)


def has_unweighted_total(sql: ParsedSql, table: str, weight: str) -> bool:
    if sql.tree is None:
        return False
    weighted = {weight}
    for alias in reversed(list(sql.tree.find_all(exp.Alias))):
        if weighted & column_names(alias):
            weighted.add(alias.alias.lower())
    return any(
        not isinstance(total.this, exp.Distinct)
        and not weighted & column_names(total)
        and _reads_rows_of(total.parent_select, table)
        for total in sql.tree.find_all(exp.Count, exp.CountIf, exp.Sum)
        if not (_is_windowed(total) and _aggregates(total.parent_select))
    )


def _is_windowed(call: exp.Expr) -> bool:
    return isinstance(call.find_ancestor(exp.Window, exp.Select), exp.Window)


def _aggregates(select: exp.Select | None) -> bool:
    """Whether its rows are groups, and no longer the rows that it reads."""
    if select is None or select.args.get("group") or select.args.get("distinct"):
        return True
    return any(
        call.parent_select is select
        and not _is_windowed(call)
        and (isinstance(call, exp.AggFunc) or call.name.lower() in ("estimate", "margin"))
        for call in select.find_all(exp.AggFunc, exp.Anonymous)
    )


def _reads_rows_of(query: exp.Expr | None, table: str) -> bool:
    pending, seen = [query], set[int]()
    while pending:
        each = pending.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, exp.SetOperation):
            pending += [each.this.unnest(), each.expression.unnest()]
        elif isinstance(each, exp.Select) and (each is query or not _aggregates(each)):
            for source in sources_of(each):
                behind = query_behind(source)
                if behind is None and source.name.lower() == table:
                    return True
                pending.append(behind)
    return False
