import pytest

from headrace_shared.kafka.formats.registry import lookups
from tests.formats.decoding import MockRegistry


@pytest.fixture
def mock_registry(monkeypatch):
    monkeypatch.setattr(lookups, "WAIT_SECONDS", 60)  # the machine may be busy
    with MockRegistry() as registry:
        yield registry
