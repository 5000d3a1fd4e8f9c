"""What a service that follows the catalog is sent."""

import pytest
from pydantic import SecretStr

from headrace_shared.core.identity import CALLER_HEADER, SYSTEM, Signer
from tests.support.api import Api, succeeded
from tests.support.headrace import SERVICE_KEY

KINDS = ("checks", "streams", "pipelines")
NEVER = {"cron": "0 6 29 2 *"}
NOTHING = {kind: ([], []) for kind in KINDS}


class Feed:
    def __init__(self, catalog):
        self._catalog = catalog
        self._names = {}
        self.revision = None
        self.news()

    def ask(self, kind, since):
        signed = Signer("gateway", SecretStr(SERVICE_KEY)).sign(SYSTEM, "catalog", internal=True)
        query, headers = {"since": since} if since else {}, {CALLER_HEADER: signed}
        return succeeded(
            self._catalog.get(f"/internal/changes/{kind}", params=query, headers=headers)
        )

    def news(self):
        """By kind, the names of what changed and of what was deleted since the last call."""
        news = {}
        for kind in KINDS:
            changes = self.ask(kind, self.revision)
            assert changes["is_whole"] == (self.revision is None)
            self._names |= {each["id"]: each["name"] for each in changes["changed"]}
            deleted = [self._names.get(each["id"]) for each in changes["deleted"]]
            news[kind] = [each["name"] for each in changes["changed"]], deleted
        self.revision = changes["revision"]
        return news


@pytest.fixture
def feed(suite):
    with Api(suite.url_of("catalog")) as catalog:
        yield Feed(catalog)


def check_on(connection, query="select 1", **source):
    return {
        "sources": {"a": {"connection": connection, "query": query, **source}},
        "schedule": NEVER,
    }


@pytest.mark.slow
def test_among_1000_scheduled_checks_a_save_sends_only_what_it_changed(admin, connect, feed, name):
    common, rare = connect(), connect()
    admin.save(f"library/collections/{name}", {"hosts": ["a"]})
    checks = {f"{name}-{n}": check_on(common) for n in range(999)}
    checks[name] = check_on(rare, f"select {{{{ vars.{name} }}}}", collection={"library": name})
    succeeded(admin.post("/v1/definitions", json={"definitions": {"checks": checks}}))
    assert feed.news() == NOTHING | {"checks": (sorted(checks), [])}

    admin.save(f"library/sources/{name}", {"connection": common, "query": "select 1"})
    admin.save(f"library/variables/{name}", {"type": "integer", "value": 1})
    admin.save(f"library/collections/{name}", {"hosts": ["b"]})
    succeeded(admin.post("/v1/users/admin/tokens"))
    assert feed.news() == NOTHING

    admin.save(f"connections/{rare}", {"type": "postgres", "host": "127.0.0.2"})
    admin.save(f"checks/{name}-5", check_on(common, "select 5"))
    succeeded(admin.delete(f"/v1/checks/{name}-6"))
    assert feed.news() == NOTHING | {"checks": ([name, f"{name}-5"], [f"{name}-6"])}

    unscheduled = {each: body | {"schedule": None} for each, body in checks.items()}
    succeeded(admin.post("/v1/definitions", json={"definitions": {"checks": unscheduled}}))
    assert len(feed.news()["checks"][1]) == 999


def test_streams_and_pipelines_change_with_their_connections(admin, connect, feed, name):
    bus = connect(type="kafka", bootstrap_servers="127.0.0.1:9")
    out = connect(type="tidepool", url="http://127.0.0.1:9")
    output = {"type": "tidepool", "connection": out, "table": "t"}
    admin.save(f"streams/{name}", {"connection": bus, "topic": "t"})
    admin.save(f"pipelines/{name}", {"input": {"type": "http"}, "output": output, "paused": True})
    feed.news()

    for kind, connection in (("streams", bus), ("pipelines", out)):
        path = f"connections/{connection}"
        admin.save(path, admin.read(path) | {"description": "Edited"})
        assert feed.news() == NOTHING | {kind: ([name], [])}
        succeeded(admin.delete(f"/v1/{kind}/{name}"))
        assert feed.news() == NOTHING | {kind: ([], [name])}


def test_a_schedule_that_is_taken_away_and_given_back_is_not_deleted(admin, connect, feed, name):
    check = check_on(connect())
    for body in (check, check | {"schedule": None}, check):
        admin.save(f"checks/{name}", body)
    assert feed.news()["checks"] == ([name], [])
    succeeded(admin.delete(f"/v1/checks/{name}"))


def test_a_revision_of_another_history_gets_everything(feed):
    number, _, digest = feed.revision.partition("-")
    for since in (f"{number}-{'0' * 16}", f"{int(number) + 1}-{digest}"):
        assert feed.ask("checks", since)["is_whole"]


def test_a_check_holds_the_connections_that_it_reaches(admin, connect, feed, name):
    own, first, second, located = (connect() for _ in range(4))
    by_location = {"locations": {"connection_property": name}}

    def connections_after(path, body):
        admin.save(path, body)
        changes = feed.ask("checks", feed.revision)
        feed.revision = changes["revision"]
        (check,) = (each for each in changes["changed"] if each["name"] == name)
        return set(check["connections"])

    collection, source = f"library/collections/{name}", f"library/sources/{name}"
    admin.save(collection, {"hosts": [{"connection": first}]})
    admin.save(source, {"connection": own, "query": "select 1", "collection": {"library": name}})
    check = check_on(own, collection={"source": f"library/{name}"})
    assert connections_after(f"checks/{name}", check) == {own, first}
    assert connections_after(collection, {"hosts": [{"connection": second}]}) == {own, second}
    assert connections_after(source, admin.read(source) | {"collection": by_location}) == {own}
    location = {"properties": {name: located}}
    assert connections_after(f"locations/{name}", location) == {own, located}
    succeeded(admin.delete(f"/v1/checks/{name}"))
