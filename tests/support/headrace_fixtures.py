"""The Headraces that tests share, since a start takes about ten seconds of CPU."""

import pytest

from tests.support.api import succeeded
from tests.support.headrace import Headrace, unique_name


@pytest.fixture(scope="session")
def headrace():
    """Give what you save a name of your own."""
    with Headrace() as suite:
        yield suite


@pytest.fixture(scope="session")
def scratch_headrace():
    """For tests that prune, or save thousands of documents. List their file in scheduling.py."""
    with Headrace() as suite:
        yield suite


@pytest.fixture
def empty_headrace(scratch_headrace):
    admin = scratch_headrace.admin
    nothing = {kind: {} for kind in admin.read("definitions")["definitions"]}
    succeeded(admin.post("/v1/definitions", json={"definitions": nothing, "prune": True}))
    return scratch_headrace


@pytest.fixture
def name():
    return unique_name()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A reply says only `internal_error`, and the log with the cause goes when the server does."""
    report = yield
    for server in (getattr(item, "funcargs", None) or {}).values() if report.failed else ():
        if isinstance(server, Headrace) and server.folder and server.folder.exists():
            lines = [line for line in server.logs().splitlines() if "unexpected_error" in line]
            report.sections.append(("Headrace's last unexpected errors", "\n".join(lines[-3:])))
    return report
