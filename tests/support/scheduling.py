"""Which tests share a process, so that a server is started no more often than it must be."""

from xdist.scheduler import LoadScopeScheduling

# The tests in each group share a Headrace that no others use.
KEPT_TOGETHER = (
    ("tests/catalog/", "tests/cli/test_apply.py", "tests/ingest_writer/test_deleting.py"),
    ("tests/chaos/",),
    ("tests/console/",),
    ("tests/ingest_writer/on_postgres/",),
)


class ByFileOrGroup(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        file = nodeid.partition("::")[0]
        return next((group[0] for group in KEPT_TOGETHER if file.startswith(group)), file)


def pytest_xdist_make_scheduler(config, log):
    return ByFileOrGroup(config, log) if config.getvalue("dist") == "loadfile" else None
