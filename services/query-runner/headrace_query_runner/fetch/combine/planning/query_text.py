"""Cuts a query into its clauses, items and aggregate calls.

Hosts get these fragments as the user wrote them, because SQL that is generated from a syntax tree
can mean something slightly different. The tree of each fragment is only for analysis.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from headrace_query_runner.fetch.combine.engines import CannotCombine, Engine
from headrace_shared.models.sources.parameters import PLACEHOLDER

_BRACKET = re.compile(r"[(\[{)\]}]")
_CALL = re.compile(r"(?<![\w.$])(\w+)\s*\(")
_WITHIN_GROUP = re.compile(r"\s*within\s+group\s*(\()\s*order\s+by\b")
_FILTER = re.compile(r"\s*filter\s*(\()\s*(?:where\b)?")
_QUANTIFIER = re.compile(r"\s*(distinct|all)\b")
# These end an item, so they are matched on its reversed text.
_DIRECTION = re.compile(r"\s*(?:(?:tsrif|tsal)\s+sllun\s+)?(?:(csa|csed)(?![\w.]))?")
_ALIAS = re.compile(r"""\s*(?:"+|'+|[\w$]+)(?:\s*sa(?![\w$]))?""")
# In the order in which they stand in a query, by their names in sqlglot's tree.
_CLAUSES = {
    "expressions": r"select(?:\s+(?:distinct|all)\b)?",
    "from_": r"(?:is\s+(?:not\s+)?distinct\s+from|(from))",
    "group": r"group\s+by",
    "having": "having",
    "order": r"order\s+by",
}
_PAGING = {"limit": "(?:limit|fetch)", "offset": "offset"}


@dataclass(frozen=True)
class Span:
    start: int
    end: int


@dataclass(frozen=True)
class Fragment:
    text: str
    node: exp.Expr


@dataclass(frozen=True)
class Call:
    """An aggregate call. In a tree it is an `AnonymousAggFunc` whose `this` is its start."""

    name: str
    span: Span
    arguments: list[Span]
    is_distinct: bool
    ordered_by: Span | None
    condition: Span | None


class QueryText:
    def __init__(self, sql: str, engine: Engine, aggregate_names: Collection[str]) -> None:
        self.engine = engine
        pieces = engine.syntax.scan(sql.removeprefix("\ufeff"))
        sql = "".join(" " * len(text) if kind == "comment" else text for kind, text in pieces)
        self.sql = sql.rstrip("; \t\r\n")
        outline = engine.syntax.outline(self.sql)
        self._placeholders = {found.start(): found for found in PLACEHOLDER.finditer(outline)}
        masked = PLACEHOLDER.sub(lambda found: _marker(len(found[0])), outline)
        self.outline = masked.encode("ascii", "replace").decode().replace("?", "_").lower()
        """The code in lower case, with quoted tokens and placeholders blanked out."""
        self._closing = _closing_brackets(self.outline)
        self.calls = {call.span.start: call for call in self._calls(aggregate_names)}
        self._marked_at = sorted([*self._placeholders, *self.calls])

    def text(self, span: Span) -> str:
        return self.sql[span.start : span.end].strip()

    def fragment(self, span: Span) -> Fragment:
        return Fragment(self.text(span), self.parse(span))

    def parse(self, span: Span | None = None) -> exp.Expr:
        """Placeholders become `Placeholder` nodes, and calls within the span become markers."""
        span = span or Span(0, len(self.sql))
        text, markers, end = list(self.sql[span.start : span.end]), {}, 0
        first, last = (bisect_left(self._marked_at, at) for at in (span.start, span.end))
        for at in self._marked_at[first:last]:
            call, start = self.calls.get(at), at - span.start
            if at < end:  # a placeholder within a call
                continue
            end = call.span.end if call else self._placeholders[at].end()
            text[start : end - span.start] = _marker(end - at)
            markers[start + 1] = (
                exp.AnonymousAggFunc(this=str(at))
                if call
                else exp.Placeholder(this=self._placeholders[at][1])
            )

        def restored(node: exp.Expr) -> exp.Expr:
            if isinstance(node, exp.Column) and not node.table:
                return markers.get(node.this.meta.get("start"), node)
            quoted = node.is_string and PLACEHOLDER.fullmatch(node.name)
            return exp.Placeholder(this=quoted[1]) if quoted else node

        try:
            tree = sqlglot.parse_one("".join(text), dialect=self.engine.family)
        except SqlglotError:
            raise unreadable(self.text(span)) from None
        return tree.transform(restored, copy=False)

    def clauses(self, select: exp.Select) -> dict[str, Span]:
        """Each after its keyword. `with_` is all before `select`, and `from_` includes `where`."""
        top, found, position = self._top_level(Span(0, len(self.sql))), {}, 0
        for name, keyword in _CLAUSES.items():
            if select.args.get(name):
                matches = _keyword(keyword).finditer(top, position)
                if not (match := next((m for m in matches if all(m.groups())), None)):
                    raise unreadable(self.sql)
                found[name], position = match, match.end()
        # These words can also name a column, so the last of each is the keyword.
        lasts = (
            [*_keyword(keyword).finditer(top, position)][-1:]
            for name, keyword in _PAGING.items()
            if select.args.get(name)
        )
        end = min((match.start() for last in lasts for match in last), default=len(top))
        starts = [*(match.start() for match in found.values()), end]
        spans = {name: Span(found[name].end(), starts[n + 1]) for n, name in enumerate(found)}
        return {"with_": Span(0, starts[0])} | spans

    def items(self, span: Span) -> list[Span]:
        """The parts between its commas."""
        commas = [span.start + each.start() for each in re.finditer(",", self._top_level(span))]
        edges = zip([span.start - 1, *commas], [*commas, span.end], strict=True)
        items = (Span(start + 1, end) for start, end in edges)
        return [item for item in items if self.text(item)]

    def without_alias(self, item: Span) -> Span:
        return self._without_ending(item, _ALIAS)[0]

    def without_direction(self, item: Span) -> tuple[Span, bool]:
        """A sort key's expression, and whether it is descending."""
        expression, ending = self._without_ending(item, _DIRECTION)
        return expression, ending.startswith("desc")

    def _without_ending(self, item: Span, backwards: re.Pattern[str]) -> tuple[Span, str]:
        found = backwards.match(self.outline[item.start : item.end][::-1])
        ending = found[0][::-1] if found else ""
        return Span(item.start, item.end - len(ending)), ending.strip()

    def _top_level(self, span: Span) -> str:
        """The span's outline, with everything in brackets blanked out."""
        parts, position = [], span.start
        while bracket := _BRACKET.search(self.outline, position, span.end):
            end = self._closing[bracket.start()] + 1
            parts += [self.outline[position : bracket.start()], "#" * (end - bracket.start())]
            position = end
        return "".join([*parts, self.outline[position : span.end]])

    def _calls(self, names: Collection[str]) -> Iterator[Call]:
        end = 0
        for found in _CALL.finditer(self.outline):
            if found[1] not in names or found.start() < end:
                continue
            closing = self._closing[found.end() - 1]
            quantifier = _QUANTIFIER.match(self.outline, found.end())
            arguments = self.items(Span((quantifier or found).end(), closing))
            if found[1] in ("min", "max") and len(arguments) > 1 and self.engine.family == "sqlite":
                continue  # these compare values within one row
            ordered_by, end = self._suffix(_WITHIN_GROUP, closing + 1)
            condition, end = self._suffix(_FILTER, end)
            is_distinct = bool(quantifier and quantifier[1] == "distinct")
            span = Span(found.start(), end)
            yield Call(found[1], span, arguments, is_distinct, ordered_by, condition)

    def _suffix(self, opening: re.Pattern[str], position: int) -> tuple[Span | None, int]:
        if not (found := opening.match(self.outline, position)):
            return None, position
        closing = self._closing[found.start(1)]
        return Span(found.end(), closing), closing + 1


def unreadable(sql: str) -> CannotCombine:
    return CannotCombine(
        f"SQL that it cannot parse: {quoted(sql)}",
        "Check that it runs without `combine`, and write it as a plain `select … from …`.",
    )


def as_written(node: exp.Expr) -> exp.Expr:
    """For `transform`, so that a tree's SQL has its placeholders again."""
    return exp.Var(this=f"{{{{ {node.name} }}}}") if isinstance(node, exp.Placeholder) else node


def quoted(sql: str) -> str:
    """For a message."""
    words = " ".join(sql.split())
    return f"`{words[:80]}…`" if len(words) > 80 else f"`{words}`"


def _marker(length: int) -> str:
    return " _".ljust(length)


def _keyword(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.$]){pattern}(?![\w$])")


def _closing_brackets(outline: str) -> dict[int, int]:
    closing, opened = {}, []
    for bracket in _BRACKET.finditer(outline):
        if bracket[0] in "([{":
            opened.append(bracket.start())
        elif opened:
            closing[opened.pop()] = bracket.start()
    if opened or 2 * len(closing) != len(_BRACKET.findall(outline)):
        raise CannotCombine("SQL whose brackets do not match", "Correct the query.")
    return closing
