"""The Headrace that most tests share. Give what you save a name of your own."""

import pytest

from tests.support.headrace import Headrace, unique_name


@pytest.fixture(scope="session")
def headrace():
    with Headrace() as suite:
        yield suite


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
