import asyncio
import json
from dataclasses import replace
from decimal import Decimal

import pytest

from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.steps.pipeline import Steps
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.sandbox import Sandbox

TOPIC = {"type": "kafka", "connection": "kafka", "topic": "orders"}
OUTPUT = {"type": "tidepool", "connection": "tidepool", "table": "orders"}


def step(op, column, **fields):
    return {"op": op, "column": column, **fields}


def derive(column, expression):
    return step("derive", column, expression=expression)


def keep(column, op, value=None):
    return {"keep": {"column": column, "op": op, "value": value}}


def outcomes(messages):
    """Each message's fields, or what became of it."""
    return [
        each.problem or ("filtered" if each.is_filtered else json.loads(text, parse_float=Decimal))
        for text, each in zip(messages.texts, messages.details, strict=True)
    ]


@pytest.fixture(scope="package")
def in_sandbox():
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        sandbox = Sandbox(workers=1, times_waiting=False)
        yield lambda work: runner.run(work(sandbox))
        runner.run(sandbox.aclose())


@pytest.fixture(scope="package")
def through(in_sandbox):
    """Puts messages, as JSON text or as objects, through a pipeline's steps."""

    def run(messages, *normalise, filters=(), details=(), mirrors=False, types=None, input=TOPIC):
        pipeline = Pipeline(input=input, output=OUTPUT, normalise=normalise, filters=filters)
        texts = [m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
        given = replace(DecodedMessages.of_json(texts), details=details, source_types=types)
        result = in_sandbox(lambda box: Steps(pipeline, box).apply(given, mirrors=mirrors))
        assert list(result.stored) == texts
        return result

    return run
