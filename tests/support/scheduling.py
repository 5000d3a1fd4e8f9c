"""Which tests share a process and which go first, so that few servers start and no core idles."""

import pytest
from xdist.scheduler import LoadScopeScheduling

# The tests in each group share a Headrace, or another server, that no others use.
KEPT_TOGETHER = (
    ("tests/catalog/", "tests/cli/test_apply.py", "tests/ingest_writer/test_deleting.py"),
    ("tests/chaos/",),
    ("tests/console/",),
    ("tests/formats/test_apicurio.py", "tests/formats/test_debezium.py"),
    ("tests/ingest_writer/on_postgres/",),
)
# These are long and their names sort late, so one process would run them after the rest had ended.
STARTED_FIRST = (
    "tests/stream_window/test_replicas.py",
    "tests/support/test_server_lifetimes.py",
    "tests/upgrades/",
)


class ByFileOrGroup(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        file = nodeid.partition("::")[0]
        return next((group[0] for group in KEPT_TOGETHER if file.startswith(group)), file)


def pytest_xdist_make_scheduler(config, log):
    return ByFileOrGroup(config, log) if config.getvalue("dist") == "loadfile" else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(STARTED_FIRST))
