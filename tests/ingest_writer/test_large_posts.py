"""A post is limited by its messages, and not by the values inside them."""

import pytest

from headrace_shared.core.settings import MB
from tests.support.api import refused, succeeded
from tests.support.memory import memory_limit


@pytest.mark.parametrize("form", [b"[%b{}]", b"%b"], ids=["array", "lines"])
def test_millions_of_empty_messages_are_refused(headrace, pipeline, form):
    body = form % ((b"{}," if form.startswith(b"[") else b"{}\n") * 5 * MB)
    pipeline.save(paused=True)
    with memory_limit(headrace.pid("ingest-writer"), extra_mb=100):
        problem = refused(pipeline.ask("messages", content=body), 413)
    assert "500,000 JSON messages" in problem["detail"]


def test_a_post_with_millions_of_values_is_taken(headrace, pipeline):
    body = b'{"n": 1, "note": "a, {b}", "list": [%b0]}\n' % (b"0," * 30) * 140_000
    pipeline.save(paused=True)
    with memory_limit(headrace.pid("ingest-writer"), extra_mb=200):
        assert succeeded(pipeline.ask("messages", content=body)) == {"accepted": 140_000}
