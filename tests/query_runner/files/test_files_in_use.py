"""A file that a connection uses cannot be deleted, however the connection comes to it."""

import os

import pytest

from tests.support.api import refused, succeeded

pytestmark = pytest.mark.slow


@pytest.fixture
def shops(headrace, name):
    """A folder with `oslo.db` and `rome.db`."""
    for shop in ("oslo", "rome"):
        succeeded(headrace.admin.put(f"/v1/files/{name}/{shop}.db", content=b""))
    return headrace.files_dir / name


def refusal(headrace, path):
    problem = refused(headrace.admin.delete(f"/v1/files/{path}"), 409)
    assert problem["code"] == "in_use"
    assert os.path.lexists(headrace.files_dir / path)
    actions = [each["action"] for each in headrace.admin.read("audit", name=path)["items"]]
    assert "delete" not in actions
    return problem["detail"]


def delete(headrace, path):
    succeeded(headrace.admin.delete(f"/v1/{path}"))


@pytest.mark.parametrize("kind", ["csv", "excel", "json", "parquet", "duckdb", "sqlite"])
def test_the_refusal_names_every_connection(headrace, shops, name, kind):
    users = [f"{name}-a", f"{name}-b"]
    for user in users:
        headrace.admin.save(f"connections/{user}", {"type": kind, "path": f"{name}/oslo.db"})

    assert f"'{users[0]}', '{users[1]}'" in refusal(headrace, f"{name}/oslo.db")
    delete(headrace, f"files/{name}/rome.db")

    for user in users:
        delete(headrace, f"connections/{user}")
    delete(headrace, f"files/{name}/oslo.db")


@pytest.mark.parametrize(
    "spelling",
    [
        "./{name}//oslo.db",
        "{name}/none/../oslo.db",
        "{name}/oslo.db/",
        "{name}/oslo.db/none/..",
        "{shops}/oslo.db",
        "{name}/here/oslo.db",
        "{name}/latest",
    ],
)
def test_any_path_that_leads_to_the_file_uses_it(headrace, shops, name, spelling):
    (shops / "here").symlink_to(".")
    (shops / "latest").symlink_to("oslo.db")
    path = spelling.format(name=name, shops=shops)
    headrace.admin.save(f"connections/{name}", {"type": "sqlite", "path": path})
    assert headrace.admin.run({"connection": name, "query": "select 1"})["complete"]

    assert name in refusal(headrace, f"{name}/oslo.db")
    assert name in refusal(headrace, f"{name}/here/oslo.db")


def test_only_the_links_on_the_way_are_in_use(headrace, shops, name):
    for link, target in {"latest": "next", "next": "oslo.db", "spare": "oslo.db"}.items():
        (shops / link).symlink_to(target)
    (shops / "twin").hardlink_to(shops / "oslo.db")
    headrace.admin.save(f"connections/{name}", {"type": "csv", "path": f"{name}/latest"})

    for used in ("latest", "next", "oslo.db"):
        refusal(headrace, f"{name}/{used}")
    for unused in ("spare", "twin"):
        delete(headrace, f"files/{name}/{unused}")


def test_a_path_that_leads_nowhere_uses_nothing(headrace, shops, name):
    (shops / "loop").symlink_to("loop")
    for number, path in enumerate([f"{name}/loop", f"{name}/{'x' * 900}", name, f"{name}/*.db"]):
        headrace.admin.save(f"connections/{name}-{number}", {"type": "csv", "path": path})

    delete(headrace, f"files/{name}/oslo.db")


@pytest.mark.parametrize(("kind", "suffix"), [("sqlite", "-wal"), ("duckdb", ".wal")])
def test_a_databases_log_is_part_of_it(headrace, shops, name, kind, suffix):
    (shops / f"oslo.db{suffix}").touch()
    headrace.admin.save(f"connections/{name}", {"type": kind, "path": f"{name}/oslo.db"})

    assert name in refusal(headrace, f"{name}/oslo.db{suffix}")


@pytest.fixture
def fleet(headrace, shops, name):
    body = {"type": "sqlite", "path": f"{name}/oslo.db", "allowed_hosts": [f"./{name}/r*.db"]}
    headrace.admin.save(f"connections/{name}", body)
    return {"connection": name, "query": "select 1 as n"}


@pytest.mark.parametrize("kind", ["library/sources", "checks", "pipelines", "library/collections"])
def test_a_member_of_a_collection_is_in_use(headrace, tidepool, fleet, name, kind):
    hosts = {"hosts": [{"host": f"{name}/./rome.db", "label": "rome"}]}
    source = fleet | {"collection": hosts}
    headrace.admin.save(f"connections/{name}-out", tidepool.connection())
    bodies = {
        "library/sources": source,
        "library/collections": hosts,
        "checks": {"sources": {"shops": source}},
        "pipelines": {
            "input": {"type": "source", "source": source, "mode": "snapshot"},
            "output": {"type": "tidepool", "connection": f"{name}-out", "table": name},
            "paused": True,
        },
    }
    headrace.admin.save(f"{kind}/{name}-user", bodies[kind])

    detail = refusal(headrace, f"{name}/rome.db")
    assert f"'{name}'" in detail
    assert f"'{name}-user'" in detail

    delete(headrace, f"{kind}/{name}-user")
    delete(headrace, f"files/{name}/rome.db")  # a pattern alone only allows it


def test_a_location_names_a_member_while_a_source_takes_it(headrace, fleet, name):
    location = {"properties": {name: f"{name}/rome.db", "open": "yes"}}
    headrace.admin.save(f"locations/{name}", location)
    collection = {"locations": {"property": name, "where": {"open": "yes"}}}
    headrace.admin.save(f"library/sources/{name}", fleet | {"collection": collection})

    refusal(headrace, f"{name}/rome.db")

    headrace.admin.save(f"locations/{name}", {"properties": {name: f"{name}/rome.db"}})
    delete(headrace, f"files/{name}/rome.db")
    delete(headrace, f"locations/{name}")


def test_a_member_that_the_connection_does_not_allow_is_not_in_use(headrace, shops, fleet, name):
    (shops / "bern.db").touch()
    collection = {"hosts": [f"{name}/bern.db"]}
    headrace.admin.save(f"library/sources/{name}", fleet | {"collection": collection})

    delete(headrace, f"files/{name}/bern.db")
