"""The queries in which MariaDB turns a BIT into its digits, and stores those as the bits."""

from sqlglot import exp

from headrace_query_runner.drivers.sql.mysql.zones.uses import parsed
from headrace_query_runner.query.statements import Statement
from headrace_shared.sql.analysis.parsed import aggregates


def copies_expressions(statement: Statement) -> bool:
    """It does so to an expression that stands beside a grand total, or in a rollup."""
    query = parsed(statement)
    return query is None or any(map(_copies, query.find_all(exp.Select)))


def _copies(select: exp.Select) -> bool:
    group = select.args.get("group")
    others = [each.unalias() for each in select.expressions if not any(aggregates(each, select))]
    has_totals = group.find(exp.Rollup) if group else len(others) < len(select.expressions)
    return bool(has_totals) and any(not isinstance(output, exp.Column) for output in others)
