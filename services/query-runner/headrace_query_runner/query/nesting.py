"""The limit on how deeply a source's SQL nests, checked before any parser sees it."""

import re
from collections.abc import Iterator
from itertools import accumulate

from headrace_shared.core.errors import Invalid
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Derive
from headrace_shared.sql.binding.dialects import DUCKDB

_BRACKET = re.compile(r"[()\[\]]")


def check_nesting(source: Source, max_depth: int) -> None:
    for field, sql in _sql_texts(source):
        brackets = _BRACKET.findall(DUCKDB.syntax.outline(sql))
        depths = accumulate(1 if bracket in "([" else -1 for bracket in brackets)
        if any(depth > max_depth for depth in depths):
            advice = "Flatten it with `with`, or raise HEADRACE_MAX_SQL_DEPTH."
            raise Invalid.at(
                field, f"Its brackets nest over {max_depth} deep. {advice}", code="too_deep"
            )


def _sql_texts(source: Source) -> Iterator[tuple[str, str]]:
    if isinstance(source.query, str):
        yield "query", source.query
    elif isinstance(sql := source.query.get("sql"), str):
        yield "query.sql", sql
    for index, step in enumerate(source.normalise):
        if isinstance(step, Derive):
            yield f"normalise[{index}].expression", step.expression
    if source.summarise:
        yield "summarise", source.summarise
