"""Turning tracing on and off, and what the rest of a process sees of it."""

import asyncio
import os
import subprocess
import sys

import pytest
from google.cloud.bigquery.opentelemetry_tracing import create_span
from opentelemetry import propagate, trace
from structlog.testing import capture_logs

from headrace_shared.core import telemetry
from headrace_shared.core.background import running
from headrace_shared.core.telemetry import current_span, detached_span, new_trace, span
from headrace_shared.http.tracing import tracing
from tests.monitoring.mock_collector import MockCollector
from tests.support.servers.in_thread import serving
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def collector(monkeypatch):
    for variable in [each for each in os.environ if each.startswith("OTEL_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setattr("headrace_shared.core.otlp.FLUSH_SECONDS", 60)  # for a busy machine
    with serving(MockCollector()) as started:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", started.url)
        yield started


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", None),
        ("OTEL_SDK_DISABLED", "True", None),
        ("OTEL_TRACES_EXPORTER", "none", None),
        ("OTEL_TRACES_EXPORTER", "zipkin", "Set it to `otlp` or `none`"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "sends only `http/protobuf`"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", "sends only `http/protobuf`"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:4318", "must be a URL"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://[planted", "must be a URL"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer planted", "`name=value,name=value`"),
    ],
)
def test_tracing_stays_off_and_a_mistake_is_named(monkeypatch, caplog, variable, value, cause):
    monkeypatch.setenv(variable, value)
    with capture_logs() as lines, tracing("catalog"):
        assert not telemetry.is_tracing()
    assert [line["event"] for line in lines] == ["tracing_off"] * bool(cause)
    assert all(variable in line["cause"] and cause in line["cause"] for line in lines)
    assert "planted" not in f"{lines}{caplog.text}"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "headrace_shared.core.otlp")
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with capture_logs() as lines, tracing("catalog"):
        assert not telemetry.is_tracing()
    assert "pip install 'headrace[otel]'" in lines[0]["cause"]


def test_the_sdk_is_not_imported_while_tracing_is_off(monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    program = """if True:
        import sys, headrace_gateway.app, headrace_shared.http.tracing as module
        with module.tracing("gateway"):
            sys.exit(bool({"opentelemetry.sdk", "opentelemetry.exporter"} & set(sys.modules)))"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_name_and_the_sampler_come_from_their_variables(monkeypatch, collector):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "reporting")
    for ratio in "01":
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
        monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", ratio)
        with tracing("catalog"), new_trace(ratio, {}):
            pass
    (kept,) = collector.spans  # which also shows that stopping sends the last spans
    assert (kept.name, kept.resource["service.name"], kept.service) == ("1", "reporting", "catalog")


def test_libraries_can_neither_add_to_a_trace_nor_pass_it_on(collector):
    headers = {}
    with tracing("query-runner"), new_trace("own", {}):
        with create_span("BigQuery.job.begin", {"query": "select planted"}):
            propagate.inject(headers)
        with trace.get_tracer("any client").start_as_current_span("select planted"):
            propagate.inject(headers)
    assert ([each.name for each in collector.spans], headers) == (["own"], {})


def test_an_error_gives_its_type_and_not_its_text(collector):
    with tracing("catalog"), pytest.raises(KeyError), new_trace("own", {}):
        raise KeyError("planted")
    assert [(s.has_failed, s.attributes) for s in collector.spans] == [
        (True, {"error.type": "KeyError"})
    ]
    assert b"planted" not in b"".join(collector.bodies)


async def test_only_work_that_was_asked_for_outlives_its_request(collector):
    async def poll():
        assert current_span().trace_id is None
        with span("poll", {}):
            polled.append(True)

    async def run_later():
        with detached_span("run", {}):
            pass

    polled = []
    with tracing("catalog"):
        with new_trace("request", {}):
            async with running(poll()):
                await asyncio.sleep(0)
            later = asyncio.gather(poll(), run_later())
        await later
    request, run = collector.spans
    assert (run.name, run.parent_id, polled) == ("run", request.id, [True, True])


def test_a_silent_collector_holds_up_neither_spans_nor_stopping(monkeypatch, collector):
    monkeypatch.setattr("headrace_shared.core.otlp.FLUSH_SECONDS", 0.01)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    collector.answering.clear()
    with tracing("catalog"):
        new_trace("sent", {}).end()
        eventually(lambda: collector.spans)
        new_trace("queued", {}).end()

    assert [each.name for each in collector.spans] == ["sent"]  # which still has no answer
    collector.answering.set()
    eventually(lambda: len(collector.spans) == 2)


def test_a_large_fleets_spans_wait_for_a_slow_collector(collector):
    collector.answering.clear()
    with tracing("query-runner"), new_trace("run", {}):
        for _ in range(3000):
            span("host", {}).end()
        collector.answering.set()
    assert len(collector.spans) == 3001
