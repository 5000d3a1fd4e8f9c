import re
import socket
import socketserver
import threading

import pytest

from tests.query_runner.drivers.asking import Asker, error_codes, probe
from tests.support.api import refused
from tests.support.ports import free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["postgres", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param).create_database()


def test_part_success_is_reported_as_such(headrace, database):
    hosts = [*database.server.addresses[:3], {"port": free_port()}, {"database": "absent"}]
    connection = database.connection(allowed_hosts=["127.0.0.0/8:*"])
    found = probe(headrace.admin, connection, collection={"hosts": hosts})
    assert (found["ok"], found["status"]) == (False, "partial")
    assert error_codes(found) == [None, None, None, "connection_refused", "unknown_database"]
    message = r"Connected in \d+ ms, 1 of 5 hosts unreachable, 1 of 5 hosts failed"
    assert re.fullmatch(message, found["message"])
    assert "Headrace server" in found["hosts"][3]["error"]["detail"]


def test_a_host_that_is_not_allowed_is_never_dialled(headrace, database):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        hosts = [{"port": port}, f"127.0.0.1:{port}", "127.0.0.1,127.0.0.2", "127.0.0.3"]
        db = Asker(headrace, database.connection(allowed_hosts=["127.0.0.2"]))
        for reply in (
            probe(db.api, db.name, collection={"hosts": hosts}),
            db.run("select 1", collection={"hosts": hosts}),
        ):
            assert error_codes(reply) == ["host_not_allowed"] * len(hosts)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_host_that_says_nothing_meets_the_connect_deadline(headrace, database):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connection = database.connection(port=silent.getsockname()[1], connect_timeout_seconds=0.2)
        run = Asker(headrace, connection).run("select 1", timeout_seconds=600)
    assert (run["hosts"][0]["outcome"], error_codes(run)) == ("unreachable", ["connect_timeout"])


class _NotADatabase(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        self.request.shutdown(socket.SHUT_WR)
        while self.request.recv(1024):
            pass


@pytest.mark.parametrize("tls", ["prefer", "disable"])
def test_a_port_that_speaks_another_protocol(headrace, database, tls):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _NotADatabase) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        found = probe(headrace.admin, database.connection(port=server.server_address[1], tls=tls))
        server.shutdown()
    assert error_codes(found) == ["wrong_protocol"]


def test_a_probe_does_not_trust_a_pooled_connection(headrace, postgres, name):
    database = postgres.create_database(f"create role {name} login password 'first-password'")
    db = Asker(headrace, database.connection(user=name, password="first-password"))
    assert db.rows("select 1") == [[1]]
    database.execute(f"alter role {name} password 'second-password'")
    assert error_codes(probe(db.api, db.name)) == ["authentication_failed"]


def test_no_password_or_user_reaches_a_reply_or_a_log(headrace, database):
    db = Asker(headrace, database.connection(user="marker-user", password="marker-password"))
    assert "marker" not in str(probe(db.api, db.name))
    assert "marker-password" not in str(db.run("select 1")) + headrace.logs()


def test_who_may_probe(headrace, database, name):
    asker, viewer = headrace.user([f"{name}-q"]), headrace.user([f"{name}-v"])
    db = Asker(headrace, database.connection(groups={f"{name}-q": "query", f"{name}-v": "view"}))
    assert probe(asker, db.name)["ok"]
    refused(asker.post("/v1/probes", json={"connection": db.body}), 403)
    refused(viewer.post("/v1/probes", json={"connection": db.name}), 403)
    refused(headrace.user().post("/v1/probes", json={"connection": db.name}), 404)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"host": "postgres://db1/shop"}, "host"),
        ({"host": "db1:5432"}, "host"),
        ({"allowed_hosts": ["10.0.0.0/33"]}, "allowed_hosts[0]"),
        ({"tls": "yes"}, "tls"),
    ],
)
def test_a_wrong_field_is_named(headrace, change, field):
    connection = {"type": "postgres", "host": "127.0.0.1", "port": free_port(), **change}
    problem = refused(headrace.admin.post("/v1/probes", json={"connection": connection}), 422)
    assert problem["errors"][0]["field"] == f"connection.{field}"
