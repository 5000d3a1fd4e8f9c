"""Which input of a join a column comes from, when several may have one of that name."""

import re
from collections.abc import Collection, Iterator, Mapping

from sqlglot import exp

from headrace_shared.sql.analysis.parsed import query_behind, sources_of

_NUMBER = re.compile(r"([_:]\d+)+$")


def without_number(name: str) -> str:
    """In lower case. Of two columns named `price`, DuckDB calls the second `price_1`."""
    return _NUMBER.sub("", name).lower()


class InputColumn:
    """One column of one input. A name may mean it unless the SQL shows that it does not."""

    def __init__(self, mentions: Collection[exp.Expr], others: Mapping[str, bool]) -> None:
        """`others` says whether each other input has such a column. Names are in lower case."""
        self._mentions = mentions
        self._others = others
        self._supplied_by: dict[int, bool] = {}

    def own_mentions(self) -> list[exp.Expr]:
        try:
            return list(filter(self._may_be_own, self._mentions))
        except RecursionError:
            return list(self._mentions)

    def _may_be_own(self, mention: exp.Expr) -> bool:
        """A name is looked up in its own select first, and then in those around it."""
        if isinstance(mention, exp.Identifier) or mention.parent_select is None:
            return True
        qualifier = mention.table.lower() if isinstance(mention, exp.Column) else ""
        is_placed = not qualifier
        for select in _selects_around(mention):
            named = (s for s in sources_of(select) if qualifier in ("", s.alias_or_name.lower()))
            sources = [each for each in named if not _is_within(mention, each)]
            if any(map(self._supplies, sources)):
                return True
            if any(self._others.get(_stored_name(each)) for each in sources):
                return False
            is_placed = is_placed or bool(sources)
            if mention.is_star and is_placed:
                break
        return not is_placed

    def _supplies(self, source: exp.Expr) -> bool:
        if not isinstance(query := query_behind(source), exp.Select):
            return _stored_name(source) not in self._others
        if id(query) not in self._supplied_by:
            self._supplied_by[id(query)] = True  # while it is being worked out
            inside = (each for each in self._mentions if _is_within(each, query))
            self._supplied_by[id(query)] = any(map(self._may_be_own, inside))
        return self._supplied_by[id(query)]


def is_taken_from(query: exp.Expr | None, column: str, table: str) -> bool:
    """Whether the SQL shows that no other input gives the result's first column of this name."""
    query = query and query.unnest()
    if isinstance(query, exp.SetOperation):
        return all(is_taken_from(side, column, table) for side in (query.left, query.right))
    if not isinstance(query, exp.Select):
        return False
    named = (each for each in query.selects if each.alias_or_name.lower() == column.lower())
    if (output := next(named, None)) is None:
        output = next((each for each in query.selects if each.is_star), None)
    if output is None:
        return False
    # A star before it could give a column of the same name, which would keep that name.
    stars = [each for each in query.selects[: output.index or 0] if each.is_star]
    values = [output] if output.is_star else list(output.find_all(exp.Column))
    return all(_is_from(each, query, column, table) for each in (*stars, *values))


def _is_from(value: exp.Expr, select: exp.Select, column: str, table: str) -> bool:
    sources = sources_of(value.parent_select or select)
    if isinstance(value, exp.Column) and value.table:
        sources = [each for each in sources if each.alias_or_name.lower() == value.table.lower()]
    elif value.is_star:
        sources = sources[:1]
    name = column if value.is_star else value.name
    # DuckDB refuses a bare name that two tables have, so one source is enough.
    return any(
        _stored_name(each) == table.lower() or is_taken_from(query_behind(each), name, table)
        for each in sources
    )


def _stored_name(source: exp.Expr) -> str:
    """Empty for anything but a plain table."""
    is_plain = isinstance(source, exp.Table) and not source.args.get("joins")
    return source.name.lower() if is_plain and query_behind(source) is None else ""


def _selects_around(node: exp.Expr) -> Iterator[exp.Select]:
    while select := node.parent_select:
        yield (node := select)


def _is_within(node: exp.Expr | None, outer: exp.Expr) -> bool:
    while node and node is not outer:
        node = node.parent
    return node is outer
