"""The two tiers of tests: those marked `slow`, and the quick ones that `make test` runs.

A test is slow if it needs more than `pip install ".[test]"` gives (a real server, a browser, a
warehouse's client, a package build), or more than about a second of CPU. One that takes a real
server's fixture gets the marker here. Any other is given `@pytest.mark.slow` by hand.
"""

import pytest

from tests.support.servers import programs

REAL_SERVER_FIXTURES = {
    "apache_kafka",
    "apicurio",
    "debezium",
    "mariadb",
    "mysql",
    "pgbouncer",
    "postgres",
    "redis_server",
}
# The quick tier does not even import these folders, nor a file with this line.
SLOW_FOLDERS = ("tests/chaos", "tests/console")
SLOW_FILE_LINE = "\npytestmark = pytest.mark.slow"


def is_slow(item):
    return item.get_closest_marker("slow") is not None


def pytest_addoption(parser):
    parser.addoption("--tier", choices=["quick", "slow"], help="run only one tier of the tests")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("tier") != "quick":
        return None
    is_slow_file = collection_path.match("test_*.py") and (
        SLOW_FILE_LINE in collection_path.read_text(encoding="utf-8")
    )
    return is_slow_file or _in_slow_folder(collection_path, config) or None


@pytest.hookimpl(tryfirst=True)  # so that `-m` sees the added markers
def pytest_collection_modifyitems(config, items):
    for item in items:
        if REAL_SERVER_FIXTURES & set(item.fixturenames) or _in_slow_folder(item.path, config):
            item.add_marker(pytest.mark.slow)
    # A test that is slow anyway runs on Apache Kafka alone.
    items[:] = [item for item in items if not (is_slow(item) and _on_embedded_broker(item))]
    if tier := config.getoption("tier"):
        wants_slow = tier == "slow"
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item) != wants_slow])
        items[:] = [item for item in items if is_slow(item) == wants_slow]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    programs.in_quick_test = not is_slow(item)


def _in_slow_folder(path, config):
    return any(path.is_relative_to(config.rootpath / folder) for folder in SLOW_FOLDERS)


def _on_embedded_broker(item):
    return hasattr(item, "callspec") and item.callspec.params.get("kafka") == "embedded_broker"
