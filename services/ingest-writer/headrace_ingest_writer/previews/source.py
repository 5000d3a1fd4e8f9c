"""Runs a source for a preview, as its pipeline's first poll would."""

import asyncio

import pyarrow as pa

from headrace_ingest_writer.errors import PipelineError
from headrace_ingest_writer.inputs.source.completeness import require_deliverable
from headrace_ingest_writer.inputs.source.polls import run_source
from headrace_ingest_writer.inputs.source.replies import messages_of, rows_by_host, types_after
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.previews.samples import Samples
from headrace_shared.clients.peers import Peers
from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.runs import RunRecord
from headrace_shared.models.sources.source import Source
from headrace_shared.sql.analysis.rows import mixes_hosts

FETCHED_ROWS = 10_000
HOSTS_LISTED = 10

_STOPPED_EARLY = (
    f"The preview stopped the run at {FETCHED_ROWS:,} rows, so it cannot tell whether all of them "
    "would fit in the source's `max_rows`."
)


async def first_rows(given: SourceInput, peers: Peers, limit: int) -> Samples:
    """Raises `PipelineError` if the run fails. An incomplete run gives its rows, with warnings."""
    source = given.source
    assert isinstance(source, Source)
    # Otherwise fewer rows fetched could mean other rows in the result, as with a sort or a total.
    returns_rows_as_fetched = not (
        source.inputs or source.combine or source.normalise or source.filters or source.summarise
    )
    is_capped = returns_rows_as_fetched and source.max_rows > FETCHED_ROWS
    if is_capped:
        source = source.model_copy(update={"max_rows": FETCHED_ROWS})
    run, table = await run_source(peers, given.model_copy(update={"source": source}), limit=limit)
    stopped_early = (
        is_capped and run.row_count == FETCHED_ROWS and "truncated" in run.incomplete_reasons
    )
    return await asyncio.to_thread(_samples, given, run, table, stopped_early)


def _samples(given: SourceInput, run: RunRecord, table: pa.Table, stopped_early: bool) -> Samples:
    refusal = _why_not_delivered(given, run, table, stopped_early)
    warnings = _warnings(run, stopped_early)
    rows = messages_of(table)
    types = types_after(None, given, run, table)
    decoded = DecodedMessages(rows, rows, rows.__getitem__, source_types=types)
    return Samples(rows, decoded, range(len(rows)), run.complete, warnings, refusal)


def _warnings(run: RunRecord, stopped_early: bool) -> list[str]:
    missing = [
        f"'{each.host}' gave no rows. {each.error.detail}" for each in run.hosts if each.error
    ]
    more = len(missing) - HOSTS_LISTED
    hosts = missing[:HOSTS_LISTED] + [f"{more:,} more hosts gave no rows."] * (more > 0)
    if not stopped_early:
        return hosts + run.warnings
    # The run would advise raising a `max_rows` that the user did not set.
    others = [each for each in run.warnings if f"max_rows ({FETCHED_ROWS:,})" not in each]
    return [_STOPPED_EARLY, *hosts, *others]


def _why_not_delivered(
    given: SourceInput, run: RunRecord, table: pa.Table, stopped_early: bool
) -> str | None:
    assert isinstance(given.source, Source)
    if stopped_early:
        reasons = [each for each in run.incomplete_reasons if each != "truncated"]
        run = run.model_copy(update={"incomplete_reasons": reasons})
    try:
        require_deliverable(run, given.mode, mixes_hosts=mixes_hosts(given.source))
        if given.cursor:
            hosts = [host for host in run.hosts if host.source == given.cursor_input]
            is_fleet = given.cursor_source.collection is not None
            paged = run.model_copy(update={"hosts": hosts})
            rows_by_host(paged, table, given.cursor, is_fleet=is_fleet)
    except PipelineError as error:
        if run.status in ("failed", "cancelled"):
            raise
        detail = error.failure.detail.replace(" See the run in `last_run`.", "")
        return f"the pipeline would write none of these rows, and would say: {detail}"
    return None
