import pytest

from tests.formats.decoding import MockRegistry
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
    with MockRegistry() as registry:
        yield registry
