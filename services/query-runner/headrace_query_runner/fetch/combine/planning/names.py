"""The names that an engine gives to a query's columns."""

import re

from sqlglot import exp

from headrace_query_runner.fetch.combine.planning.query_text import Fragment, QueryText


def folded(name: exp.Expr, family: str) -> str:
    """Equal for two identifiers that name the same column."""
    keeps_case = family == "postgres" and name.args.get("quoted")
    return name.name if keeps_case else name.name.lower()


def output_name(selected: exp.Expr, item: Fragment, text: QueryText) -> str:
    """`selected` is the item with its alias."""
    family = text.engine.family
    node = selected.args["alias"] if isinstance(selected, exp.Alias) else selected
    if family != "postgres":
        if isinstance(node, exp.Identifier | exp.Column):
            return node.name
        is_count = family == "duckdb" and item.text.lower() == "count(*)"
        return "count_star()" if is_count else item.text
    while isinstance(node, exp.Cast | exp.Paren | exp.Collate | exp.Case):
        node = node.args.get("default" if isinstance(node, exp.Case) else "this") or exp.Null()
    if isinstance(node, exp.Identifier | exp.Column):
        return folded(node.this if isinstance(node, exp.Column) else node, family)
    if isinstance(node, exp.AnonymousAggFunc):
        return text.calls[int(node.name)].name
    word = re.match(r"(?:cast\b|[\s(])*(\w+)", item.text.lower())
    is_call = isinstance(node, exp.Func) and not isinstance(node, exp.Binary)
    return word[1] if word and (is_call or word[1] == "case") else "?column?"
