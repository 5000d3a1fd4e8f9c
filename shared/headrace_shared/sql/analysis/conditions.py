"""A condition on each row of the table `data`, such as a check's `expect`."""

from collections.abc import Iterable

from sqlglot import exp

from headrace_shared.core.errors import Invalid
from headrace_shared.sql.analysis.column_uses import column_uses
from headrace_shared.sql.analysis.parsed import ParsedSql, aggregates

HAS_AGGREGATE = (
    "The condition is tested on each row, so it cannot hold an aggregate. Compute that in the "
    "source's `query` or `summarise`, as in `select count(*) as orders`, and expect `orders >= 50`."
)
_NOT_A_CONDITION = (
    "This is not one SQL condition. Write what would follow `where`, such as `orders >= 50`, with "
    "no semicolon. If it is valid DuckDB SQL, compute it in a `derive` step and name that column."
)


def check_condition(condition: str, field: str) -> None:
    """Raises `Invalid` for each mistake that shows without the columns."""
    # The brackets must hold all of it, or a text such as `a) or (b` would pass.
    match _parsed(condition).tree:
        case exp.Select(expressions=[exp.Paren(this=inner)]) as select if not (
            isinstance(inner, exp.Alias | exp.Star)
            or len([*filter(None, select.args.values())]) > 2
        ):
            if any(not call.find_ancestor(exp.Window) for call in aggregates(inner, select)):
                raise Invalid.at(field, HAS_AGGREGATE)
        case _:
            raise Invalid.at(field, _NOT_A_CONDITION)


def columns_read(condition: str, columns: Iterable[str]) -> list[str]:
    """All of them, if it can read a column without naming it."""
    return [name for name, use in column_uses(_parsed(condition), columns).items() if use.is_read]


def _parsed(condition: str) -> ParsedSql:
    return ParsedSql.of_template(f"select (\n{condition}\n) from data")
