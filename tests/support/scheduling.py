"""Which tests share a process and which go first, so that few servers start and no core idles."""

import pytest
from xdist.scheduler import LoadScopeScheduling

# The tests in each group share a Headrace, or another server, that no others use.
KEPT_TOGETHER = (
    (
        "tests/catalog/",
        "tests/cli/test_apply.py",
        "tests/cli/test_review.py",
        "tests/cli/test_schema.py",
        "tests/ingest_writer/test_deleting.py",
    ),
    ("tests/chaos/",),
    ("tests/console/",),
    ("tests/formats/test_apicurio.py", "tests/formats/test_debezium.py"),
    ("tests/ingest_writer/on_postgres/",),
)
SHARED_HEADRACES = ("headrace", "scratch_headrace")


def group_of(nodeid):
    file = nodeid.partition("::")[0]
    return next((group[0] for group in KEPT_TOGETHER if file.startswith(group)), file)


class ByFileOrGroup(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        return group_of(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return ByFileOrGroup(config, log) if config.getvalue("dist") == "loadfile" else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """A shared Headrace uses CPU until the session ends, so the groups that need none go first.

    They are also the longest. Quick tests stay mixed, as too many would otherwise wait at once.
    """
    if config.getoption("tier") != "quick":
        later = {group_of(item.nodeid) for item in items if _takes_a_shared_headrace(item)}
        items.sort(key=lambda item: group_of(item.nodeid) in later)


def _takes_a_shared_headrace(item):
    definitions = item._fixtureinfo.name2fixturedefs  # a file may override the fixture
    taken = [definitions[name][-1] for name in SHARED_HEADRACES if name in definitions]
    return any(fixture.scope == "session" for fixture in taken)
