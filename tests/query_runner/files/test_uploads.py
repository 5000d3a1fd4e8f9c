import socket

import pytest

from tests.query_runner.files.samples import EXAMPLES
from tests.support.api import Api, refused
from tests.support.headrace import Replica
from tests.support.waiting import eventually


def start_upload(headrace, path, length):
    """The head of a PUT, on a socket, so that the test decides what follows."""
    client = socket.create_connection((headrace.host, headrace.port), timeout=60)
    client.sendall(
        f"PUT /v1/files/{path} HTTP/1.1\r\nHost: headrace\r\nContent-Length: {length}\r\n"
        f"Authorization: Bearer {headrace.admin.token}\r\n\r\n".encode()
    )
    return client


def test_a_file_is_uploaded_queried_replaced_and_removed(headrace, name):
    admin, path = headrace.admin, f"{name}/salg æ 2026.csv"
    content = (EXAMPLES / "sales.csv").read_bytes()
    source = {"connection": name, "query": "select count(*) from data"}
    admin.save(f"connections/{name}", {"type": "csv", "path": path})

    created = admin.put(f"/v1/files/{path}", content=content)
    assert (created.status_code, created.json()["size_bytes"]) == (201, len(content))
    assert admin.run(source)["rows"] == [[5]]

    assert admin.put(f"/v1/files/{path}", content=b"n\n1\n").status_code == 200
    assert admin.run(source)["rows"] == [[1]]

    assert admin.delete(f"/v1/connections/{name}").status_code == 204
    assert admin.delete(f"/v1/files/{path}").status_code == 204
    refused(admin.delete(f"/v1/files/{path}"), 404)


def test_an_upload_may_be_larger_than_a_json_body(headrace, name):
    pieces = [bytes([number]) * 2**20 for number in range(20)]

    assert headrace.admin.put(f"/v1/files/{name}", content=iter(pieces)).status_code == 201
    assert (headrace.files_dir / name).read_bytes() == b"".join(pieces)


def test_files_are_listed_in_pages(headrace, name):
    paths = [f"{name}/a.csv", f"{name}/b/c.csv", f"{name}/d.csv"]
    for path in paths:
        headrace.admin.put(f"/v1/files/{path}", content=b"x")
    (headrace.files_dir / name / "b-link").symlink_to(EXAMPLES / "sales.csv")

    first = headrace.admin.read("files", cursor=name, limit=2)
    second = headrace.admin.read("files", cursor=first["next"], limit=1)

    assert [item["path"] for item in first["items"] + second["items"]] == paths


def test_a_broken_upload_leaves_the_old_file_and_nothing_else(headrace, name):
    headrace.admin.put(f"/v1/files/{name}/a.csv", content=b"old")
    folder = headrace.files_dir / name

    with start_upload(headrace, f"{name}/a.csv", 10**6) as client:
        client.sendall(b"new" * 100_000)
        eventually(lambda: len(list(folder.iterdir())) == 2)
        listed = headrace.admin.read("files", cursor=name, limit=1)["items"]
        assert [(item["path"], item["size_bytes"]) for item in listed] == [(f"{name}/a.csv", 3)]

    eventually(lambda: list(folder.iterdir()) == [folder / "a.csv"])
    assert (folder / "a.csv").read_bytes() == b"old"


def test_an_upload_that_declares_too_much_is_refused_before_it_is_sent(headrace, name):
    with start_upload(headrace, name, 10**12) as client:
        assert client.recv(12) == b"HTTP/1.1 413"


@pytest.mark.slow
def test_an_upload_of_unknown_length_is_refused_at_the_limit(headrace, name):
    environment = headrace.child("gateway").environ() | {"HEADRACE_MAX_UPLOAD_MB": "1"}
    (headrace.files_dir / name).mkdir()

    with Replica("gateway", environment) as gateway, Api(gateway.url, headrace.admin.token) as api:
        reply = api.put(f"/v1/files/{name}/new/a.csv", content=iter([bytes(2**20), b"x"]))

    assert "HEADRACE_MAX_UPLOAD_MB" in refused(reply, 413)["detail"]
    eventually(lambda: not any((headrace.files_dir / name).iterdir()))


@pytest.mark.parametrize(
    "path", ["a//b", "%2Fa", "a/", "a%00b", "a%5Cb", ".upload-1", "x" * 300], ids=len
)
def test_a_path_that_no_file_should_have_is_refused(headrace, path):
    assert (
        refused(headrace.admin.put(f"/v1/files/{path}", content=b"x"), 422)["errors"][0]["field"]
        == "path"
    )


def test_neither_dots_nor_links_lead_out_of_the_folder(headrace, name, tmp_path):
    (tmp_path / "kept").write_text("marker")
    (headrace.files_dir / name).symlink_to(tmp_path)

    refused(headrace.admin.put(f"/v1/files/%2E%2E/{name}", content=b"x"), 404)
    refused(headrace.admin.put(f"/v1/files/{name}/kept", content=b"x"), 422)
    refused(headrace.admin.delete(f"/v1/files/{name}/kept"), 422)
    assert (tmp_path / "kept").read_text() == "marker"


def test_a_file_and_a_folder_cannot_share_a_path(headrace, name):
    headrace.admin.put(f"/v1/files/{name}/a", content=b"x")

    refused(headrace.admin.put(f"/v1/files/{name}", content=b"x"), 409)
    refused(headrace.admin.put(f"/v1/files/{name}/a/b", content=b"x"), 409)


def test_a_form_is_not_saved_as_if_it_were_the_file(headrace, name):
    reply = headrace.admin.put(f"/v1/files/{name}", files={"file": b"a,b\n"})

    assert "curl -T" in refused(reply, 422)["detail"]


def test_only_admins_handle_files(headrace, name):
    user = headrace.user()

    refused(user.put(f"/v1/files/{name}", content=b"x"), 403)
    refused(user.get("/v1/files"), 403)
    refused(user.delete(f"/v1/files/{name}"), 403)
