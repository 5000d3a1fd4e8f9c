"""The warning for a `summarise` that cannot give the fleet's answer from what its hosts sent."""

from collections.abc import Sequence

from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.runs import RunRecord
from headrace_shared.models.sources.source import Source
from headrace_shared.sql.analysis.host_figures import misused_host_figures
from headrace_shared.steps.base import offload

_REMEDY = (
    "That is not the answer that one database with all the rows would give. For that answer, "
    'write the whole query in `query`, and set `"combine": true`.'
)


async def host_figure_notices(source: Source, types: Sequence[str], run: RunRecord) -> list[Notice]:
    """`types` has the connection type of each host that was queried."""
    if len(types) < 2 or source.combine or not source.summarise:
        return []
    fetched = [column.name for column in run.fetched_columns[1:]]  # without `_source`
    findings: list[str] = []
    for each in dict.fromkeys(types):
        size = len(str(source.queries.get(each, source.query))) + len(source.summarise)
        findings += await offload(
            size, misused_host_figures, source, each, fetched, run.request.values
        )
    if not findings:
        return []
    text = f"`summarise` {', and '.join(dict.fromkeys(findings))}. {_REMEDY}"
    return [Notice(Code.NEEDS_COMBINE, text)]
