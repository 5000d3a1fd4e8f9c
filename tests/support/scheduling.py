"""Which tests share a process, so that a server is started no more often than it must be."""

from xdist.scheduler import LoadScopeScheduling

# Each has a Headrace for its whole package.
KEPT_TOGETHER = (
    "tests/catalog/",
    "tests/chaos/",
    "tests/console/",
    "tests/ingest_writer/on_postgres/",
)


class ByFileOrPackage(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        file = nodeid.partition("::")[0]
        return next(filter(file.startswith, KEPT_TOGETHER), file)


def pytest_xdist_make_scheduler(config, log):
    return ByFileOrPackage(config, log) if config.getvalue("dist") == "loadfile" else None
