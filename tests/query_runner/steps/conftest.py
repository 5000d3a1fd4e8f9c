import asyncio
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from headrace_query_runner.query.parameters import bind
from headrace_query_runner.steps.apply import check_steps, shape
from headrace_shared.models.sources.source import Source
from headrace_shared.rows import canonical
from headrace_shared.sandbox import Sandbox
from headrace_shared.steps.base import StepRows


@pytest.fixture(scope="package")
def in_sandbox():
    """Runs `work(sandbox)` to its end. It is not async, so that hypothesis can call it."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        sandbox = Sandbox(workers=1)
        yield lambda work: runner.run(work(sandbox))
        runner.run(sandbox.aclose())


@pytest.fixture(scope="package")
def shaped(in_sandbox):
    """Puts columns through the steps of a source with these fields."""

    def run(columns, values=None, max_bytes=None, **fields):
        source = Source(connection="db", query="select 1", **fields)
        bound = bind(source, values or {}, {}, "UTC", datetime(2026, 3, 2, tzinfo=UTC))
        check_steps(source, bound)
        whole, _ = canonical(pa.table(columns))
        as_from_two_hosts = pa.concat_tables([whole.slice(0, 1), whole.slice(1)])
        rows = StepRows(as_from_two_hosts)
        result = in_sandbox(lambda sandbox: shape(rows, source, bound, sandbox, max_bytes))
        assert canonical(result.table)[0].schema == result.table.schema
        return result

    return run
