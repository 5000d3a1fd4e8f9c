"""The counters that alerts rest on, in a service whose routes fail on purpose."""

import logging
from contextlib import nullcontext

import httpx
import pytest
import structlog
from fastapi import APIRouter
from prometheus_client.parser import text_string_to_metric_families

from headrace_shared.core.background import logging_failure
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.logs import configure_logs
from headrace_shared.core.settings import Settings
from headrace_shared.http.app import create_app
from headrace_shared.http.metrics import metrics
from tests.support.headrace import SERVICE_KEY

router = APIRouter()
router.get("/metrics")(metrics)


@router.get("/v1/fault")
async def fault():
    raise KeyError


@router.get("/v1/outage")
async def outage():
    raise Unavailable("Down.")


@pytest.fixture
async def service(monkeypatch):
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    configure_logs("gateway", "error")
    structlog.configure(cache_logger_on_first_use=False)  # other tests replace the processors
    app = create_app("gateway", Settings(service_key=SERVICE_KEY), [router], nullcontext)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://h") as client:
        yield client
    structlog.reset_defaults()


async def counts(service):
    families = text_string_to_metric_families((await service.get("/metrics")).text)
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    return samples["headrace_replies_total", "5xx"], samples["headrace_unexpected_errors_total",]


async def test_faults_are_counted_wherever_they_happen_and_outages_are_not_faults(service):
    replies, faults = await counts(service)
    await service.get("/v1/outage")
    assert await counts(service) == (replies + 1, faults)
    await service.get("/v1/fault")
    assert await counts(service) == (replies + 2, faults + 1)
    with logging_failure("background_job_failed"):
        raise KeyError
    assert await counts(service) == (replies + 2, faults + 2)
