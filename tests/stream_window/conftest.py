import pytest

from tests.stream_window.mock_registry import running_mock_registry
from tests.stream_window.streams import Stream


@pytest.fixture
def new_stream(headrace, kafka):
    """Makes streams that are deleted when the test ends. Override `headrace` to use another."""
    made = []

    def make(on=kafka, **fields):
        made.append(Stream(headrace.admin, on, **fields))
        return made[-1]

    yield make
    for stream in made:
        stream.delete()


@pytest.fixture
def mock_registry():
    with running_mock_registry() as registry:
        yield registry
