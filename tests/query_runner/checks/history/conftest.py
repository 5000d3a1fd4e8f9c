import pytest

from tests.query_runner.checks.history.books import Books


@pytest.fixture
def books(headrace):
    return Books(headrace)
