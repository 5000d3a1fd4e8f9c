from contextlib import ExitStack

import pytest

from tests.query_runner.drivers.asking import Asker
from tests.query_runner.drivers.local_api import LocalApi
from tests.query_runner.drivers.subjects import SUBJECTS


def pytest_generate_tests(metafunc):
    """A test that takes `subject` runs on every driver, or with `SQL_ONLY` on those with SQL.

    A module with `SUBJECTS` of its own runs the shared tests that it imports on those alone, so
    that their server can end with the module.
    """
    if "subject" not in metafunc.fixturenames:
        return
    cases = []
    for name, subject in getattr(metafunc.module, "SUBJECTS", SUBJECTS).items():
        if subject.speaks_sql or not getattr(metafunc.module, "SQL_ONLY", False):
            gap = subject.gaps.get(metafunc.function.__name__)
            marks = [pytest.mark.xfail(reason=gap, strict=True)] if gap else []
            marks += [] if subject.is_quick else [pytest.mark.slow]
            cases.append(pytest.param(subject, id=name, marks=marks))
    metafunc.parametrize("subject", cases)


@pytest.fixture(scope="session")
def places():
    return {}


@pytest.fixture
def place(subject, places, request):
    """Shared between tests: one that changes it takes `own_place`."""
    if id(subject) not in places:
        places[id(subject)] = subject.open(request.getfixturevalue)
    return places[id(subject)]


@pytest.fixture
def own_place(subject, request):
    return subject.open(request.getfixturevalue)


@pytest.fixture
def db(headrace, place):
    return Asker(headrace, place.connection)


@pytest.fixture
def local_api():
    with LocalApi() as server:
        yield server


@pytest.fixture(scope="module")
def module_exits():
    """For what a place starts, since a place outlives the test that opens it."""
    with ExitStack() as exits:
        yield exits
