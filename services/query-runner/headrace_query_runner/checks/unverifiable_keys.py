"""The keys that a check cannot verify in a source, because some of its rows are missing."""

import asyncio
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

import pyarrow as pa

from headrace_query_runner.runs.source_runs import member_labels, parts_of
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.core.settings import MB
from headrace_shared.models.internal.resolved import ResolvedJoin, ResolvedSource
from headrace_shared.models.runs import RunRecord
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import (
    ColumnStep,
    Dedupe,
    Derive,
    Drop,
    Rename,
    Select,
    Step,
)
from headrace_shared.sandbox import Sandbox
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rows import host_column, passed_through_as, reads_other_rows
from headrace_shared.steps.base import StepContext, StepFailed, StepRows
from headrace_shared.steps.normalise import normalise

HOSTS_LEFT_OUT = Notice(Code.HOST_MISSING, "`only_hosts` left some of its hosts out.")
# The notices that leave rows out and can be traced to hosts.
_HOST_CODES = {Code.HOST_MISSING, Code.MORE_ROWS, Code.MORE_PAGES}
_LABELS_MAX_BYTES = 16 * MB


@dataclass(frozen=True)
class UnverifiableKeys:
    key: str | None = None
    """The key column that identifies a row's host. None when any key may be affected."""
    values: pa.ChunkedArray | None = None
    """What that column holds for the hosts whose rows are missing."""
    rows_are_valid: bool = False
    """True if every row that did arrive would also be in a complete run."""


@dataclass(frozen=True)
class _HostColumn:
    """A column of the result whose value depends on the host alone."""

    name: str
    fetched_as: str
    """`_source`, unless a combined query selects that under another name."""
    steps: Sequence[Step]
    """The steps that turn the host's label into this column."""


async def unverifiable_keys_of(
    resolved: ResolvedSource | ResolvedJoin,
    record: RunRecord,
    notices: Sequence[Notice],
    keys: Sequence[str],
    sandbox: Sandbox,
) -> UnverifiableKeys | None:
    """None if its rows are complete. A host that `only_hosts` left out counts as missing."""
    source, codes = resolved.source, {each.code for each in notices if each.code.effect != "note"}
    if isinstance(resolved, ResolvedJoin):  # any row may depend on any host of any input
        is_whole = not (codes or record.error or _leaves_hosts_out(resolved, record))
        return None if is_whole else UnverifiableKeys()
    answered = {host.host for host in record.hosts if not (host.error or host.truncated)}
    missing = [member for member in resolved.members or [] if member.label not in answered]
    if not (codes or missing or record.error):
        return None
    any_key = UnverifiableKeys(
        rows_are_valid=await asyncio.to_thread(_rows_are_valid, source, codes)
    )
    # A truncated summary may have lost rows of any host.
    host_codes = {Code.HOST_MISSING} if source.summarise or source.combine else _HOST_CODES
    if not (missing and codes <= host_codes and all(member.has_own_label for member in missing)):
        return any_key
    if not (column := await asyncio.to_thread(_host_column, source, keys)):
        return any_key
    labels = StepRows(pa.table({column.fetched_as: [member.label for member in missing]}))
    try:
        context = StepContext({}, sandbox, source.timeout_seconds, _LABELS_MAX_BYTES)
        values = (await normalise(labels, column.steps, context)).table.column(0)
    except (StepFailed, Invalid):
        return any_key
    return replace(any_key, key=column.name, values=values)


def host_key_of(resolved: ResolvedSource | ResolvedJoin, keys: Sequence[str]) -> str | None:
    """What `UnverifiableKeys.key` would be if some of its hosts did not answer. It blocks."""
    if isinstance(resolved, ResolvedJoin) or resolved.members is None:
        return None
    column = _host_column(resolved.source, keys)
    return column.name if column else None


def _leaves_hosts_out(join: ResolvedJoin, record: RunRecord) -> bool:
    """`only_hosts` narrows each fleet that has one of them."""
    wanted = set(record.request.only_hosts or ())
    fleets = (set(member_labels(p)) for p in parts_of(join) if isinstance(p, ResolvedSource))
    return any(labels & wanted and labels - wanted for labels in fleets)


def _host_column(source: Source, keys: Sequence[str]) -> _HostColumn | None:
    """The key that is such a column, provided that one host's rows cannot affect another's."""
    if not (name := host_column(source)):
        return None
    steps: list[Step] = []
    fetched_as = name
    for step in source.normalise:
        if _loses_host_column(step, name):
            return None
        if isinstance(step, Rename | ColumnStep) and step.column == name:
            steps.append(step)
            name = step.to if isinstance(step, Rename) else name
    summary = source.summarise
    names = passed_through_as(ParsedSql.of_template(summary), name) if summary else {name.lower()}
    return next((_HostColumn(key, fetched_as, steps) for key in keys if key.lower() in names), None)


def _loses_host_column(step: Step, name: str) -> bool:
    match step:
        case Select():
            return name not in step.columns
        case Drop():
            return name in step.columns
        case Dedupe():
            return step.columns is not None and name not in step.columns
        case Derive():
            return step.column == name or reads_other_rows(step.expression)
        case _:
            return False


def _rows_are_valid(source: Source, codes: Set[Code]) -> bool:
    """True if rows were only left out, and no step makes one row depend on the others."""
    if source.summarise or source.combine or not codes <= {*_HOST_CODES, Code.MEMBERS_UNLISTED}:
        return False
    return not any(
        (isinstance(step, Dedupe) and step.columns)
        or (isinstance(step, Derive) and reads_other_rows(step.expression))
        for step in source.normalise
    )
