"""What other services do at an admin's word enters the catalog's audit log, or is not done."""

import sqlite3
from contextlib import closing, contextmanager

import psutil
import pytest

from headrace_cli.demo.tidepool_stand_in import Column
from tests.support.api import refused, succeeded
from tests.support.waiting import eventually

MARKER = "planted4711"


def entries(headrace, kind, name):
    """Oldest first."""
    return headrace.admin.read("audit", kind=kind, name=name)["items"][::-1]


def accounts(found):
    return [(each["user"], each["action"], each["fields"], each["request_id"]) for each in found]


def letter_ids(admin, name):
    letters = admin.read(f"pipelines/{name}/dead-letters", limit=1000)["items"]
    return [each["id"] for each in letters]


@contextmanager
def dead_letters(headrace, tidepool, name, count):
    admin = headrace.admin
    tidepool.create_table(name, {"n": Column("int64", nullable=False)})
    admin.save(f"connections/{name}", tidepool.connection())
    output = {"type": "tidepool", "connection": name, "table": name}
    admin.save(f"pipelines/{name}", {"input": {"type": "http"}, "output": output})
    try:
        succeeded(admin.post(f"/v1/pipelines/{name}/messages", json=[{"n": MARKER}] * count))
        yield eventually(lambda: len(ids := letter_ids(admin, name)) == count and ids)
    finally:
        admin.delete(f"/v1/pipelines/{name}", params={"force": True})


def test_uploading_replacing_and_deleting_a_file_are_recorded(headrace, name):
    ada, path = headrace.user(admin=True), f"{name}/salg æ.csv"
    url = f"/v1/files/{path}"

    replies = [ada.put(url, content=MARKER), ada.put(url, content=MARKER), ada.delete(url)]
    refused(ada.delete(url), 404)
    refused(headrace.user().put(url, content=MARKER), 403)

    found = entries(headrace, "files", path)
    assert accounts(found) == [
        (ada.name, action, [], reply.headers["x-request-id"])
        for action, reply in zip(["create", "update", "delete"], replies, strict=True)
    ]
    assert MARKER not in str(found)


def test_replaying_and_deleting_dead_letters_are_recorded(headrace, tidepool, name):
    ada, url = headrace.user(admin=True), f"/v1/pipelines/{name}/dead-letters"
    with dead_letters(headrace, tidepool, name, 3) as (first, second, _):
        replies = [ada.delete(f"{url}/{first}"), ada.post(f"{url}/replay", json={"ids": [second]})]
        refused(ada.delete(f"{url}/{first}"), 404)
        refused(ada.post(f"{url}/replay", json={"ids": [first]}), 404)
        replies.append(ada.post(f"{url}/replay", json={"all": True, "include_in_doubt": True}))
        replies.append(ada.delete(url))

    found = entries(headrace, "dead-letters", name)
    done = [
        ("delete", [first]),
        ("replay", [second]),
        ("replay", ["all", "include_in_doubt"]),
        ("delete", ["all"]),
    ]
    assert accounts(found) == [
        (ada.name, *what, reply.headers["x-request-id"])
        for what, reply in zip(done, replies, strict=True)
    ]
    assert MARKER not in str(found)


def test_an_entry_stays_small_however_many_letters_are_named(headrace, tidepool, name):
    with dead_letters(headrace, tidepool, name, 103) as ids:
        replay = f"/v1/pipelines/{name}/dead-letters/replay"
        succeeded(headrace.admin.post(replay, json={"ids": ids}))

    [entry] = entries(headrace, "dead-letters", name)
    assert entry["fields"] == [*ids[:100], "and 3 more"]


@contextmanager
def audit_log_unwritable(headrace):
    with closing(sqlite3.connect(headrace.data_dir / "catalog.db", timeout=60)) as state:
        state.execute(
            "create trigger refuse before insert on catalog_audit "
            "begin select raise(abort, 'refused'); end"
        )
        try:
            yield
        finally:
            state.execute("drop trigger refuse")


def test_nothing_is_done_that_cannot_be_recorded(headrace, tidepool, name):
    admin, file = headrace.admin, f"/v1/files/{name}"
    letters = f"/v1/pipelines/{name}/dead-letters"
    succeeded(admin.put(file, content="old"))
    with dead_letters(headrace, tidepool, name, 1) as ids:
        with audit_log_unwritable(headrace):
            replies = [
                admin.put(file, content="new"),
                admin.put(f"{file}-new", content="new"),
                admin.delete(file),
                admin.post(f"{letters}/replay", json={"all": True}),
                admin.delete(f"{letters}/{ids[0]}"),
                admin.delete(letters),
            ]

        assert {refused(reply, 503)["code"] for reply in replies} == {"not_recorded"}
        assert letter_ids(admin, name) == ids
    assert [each.read_text() for each in headrace.files_dir.glob(f"{name}*")] == ["old"]


@pytest.mark.slow
def test_an_upload_that_outlasts_the_catalog_changes_nothing(headrace, name):
    admin, folder = headrace.admin, headrace.files_dir / name
    succeeded(admin.put(f"/v1/files/{name}/kept", content="old"))
    catalog, supervisor = headrace.child("catalog"), psutil.Process(headrace.process.pid)

    def body():
        yield b"new"
        eventually(lambda: len(list(folder.iterdir())) == 2)
        supervisor.suspend()  # or it would start another
        catalog.kill()
        eventually(lambda: catalog.status() == psutil.STATUS_ZOMBIE)

    try:
        reply = admin.put(f"/v1/files/{name}/kept", content=body())
    finally:
        supervisor.resume()
        eventually(headrace.is_ready, 180)

    assert refused(reply, 503)["code"] == "not_recorded"
    assert [each.read_text() for each in folder.iterdir()] == ["old"]
    assert len(entries(headrace, "files", f"{name}/kept")) == 1
