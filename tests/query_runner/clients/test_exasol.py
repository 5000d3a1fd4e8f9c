"""PyExasol itself, against a mock of Exasol's WebSocket API."""

import asyncio
import base64
import hashlib
import json
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler

import pytest
from cryptography.hazmat.primitives import serialization
from exasol.telemetry.client import config as telemetry
from websocket import ABNF, frame_buffer

from headrace_query_runner.drivers.sql.clients.exasol import ExasolDriver
from tests.query_runner.clients.asking import ask
from tests.query_runner.clients.entries import entry, private_key
from tests.query_runner.drivers.asking import Asker
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

COLUMNS = [
    {"name": "ID", "dataType": {"type": "DECIMAL", "precision": 18, "scale": 0}},
    {"name": "PRICE", "dataType": {"type": "DECIMAL", "precision": 18, "scale": 10}},
    {"name": "AT", "dataType": {"type": "TIMESTAMP", "withLocalTimeZone": True}},
]
DATA = [["9007199254740995"], ["98765432.9876543219"], ["2026-01-31 12:00:00.000001"]]
SLOW = "select slow()"


def one_row(columns, data):
    counts = {"numColumns": len(columns), "numRows": 1, "numRowsInMessage": 1}
    return {"columns": columns, "data": data, **counts}


ZONE = one_row([{"name": "Z", "dataType": {"type": "VARCHAR"}}], [["EUROPE/BERLIN"]])


class MockExasol(BaseHTTPRequestHandler):
    """Gives every command but the slow one the same reply, which holds what any of them needs."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        proof = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response_only(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        accepted = base64.b64encode(hashlib.sha1(proof.encode()).digest())
        self.send_header("Sec-WebSocket-Accept", accepted.decode())
        self.end_headers()
        frames = frame_buffer(self.rfile.read, True)
        while (frame := frames.recv_frame()).opcode == ABNF.OPCODE_TEXT:
            self.server.requests.append(command := json.loads(frame.data))
            reply = self._reply(ZONE if "sessiontimezone" in str(command) else self.server.rows)
            if command.get("sqlText") != SLOW:
                self.wfile.write(ABNF(1, opcode=frame.opcode, mask_value=0, data=reply).format())
        self.close_connection = True

    def _reply(self, rows):
        key = serialization.load_pem_private_key(private_key().encode(), None).public_key()
        pem = key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.PKCS1)
        data = {
            "publicKeyPem": pem.decode(),
            "statementHandle": 1,
            "parameterData": {"numColumns": 2, "columns": []},
            "results": [{"resultType": "resultSet", "resultSet": rows}],
        }
        return json.dumps({"status": "ok", "attributes": {}, "responseData": data}).encode()


@pytest.fixture
def body(service):
    service.RequestHandlerClass, service.rows = MockExasol, one_row(COLUMNS, DATA)
    return entry("exasol", service.server_port) | {"tls": "disable"}


def sent(service, command):
    return [each for each in service.requests if each.get("command") == command]


async def test_a_query_goes_with_its_values_apart_and_no_telemetry(resources, service, body):
    values = {"n": ("text", "d'or"), "p": ("decimal", Decimal("2.50"))}
    found = await ask(ExasolDriver(resources), body, "select {{ n }}, {{ p }}", **values)
    at = datetime(2026, 1, 31, 12, 0, 0, 1, UTC)
    assert found.types == ["integer", "decimal", "timestamptz"]
    assert found.rows == [(9007199254740995, Decimal("98765432.9876543219"), at)]
    (prepared,) = sent(service, "createPreparedStatement")
    assert prepared["sqlText"] == "select cast(? as varchar(2000000)), cast(? as decimal(36, 2))"
    assert sent(service, "executePreparedStatement")[0]["data"] == [["d'or"], ["2.50"]]
    assert not telemetry.was_enabled()


def test_values_keep_their_meaning(headrace, service, body):
    columns = [{"name": kind, "dataType": {"type": kind}} for kind in ("CHAR", "TIMESTAMP")]
    service.rows = one_row(columns, [["AB    "], ["2026-01-31 12:00:00.123456789"]])
    run = Asker(headrace, body).answer("select * from t")
    assert run["rows"] == [["AB", "2026-01-31T12:00:00.123456789"]]
    assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, "UTC")


@pytest.mark.parametrize(
    ("zone", "ran_in", "set_to", "clock", "instant"),
    [
        ("Asia/Tokyo", "Asia/Tokyo", ["'ASIA/TOKYO'"], "09:00", "03:00"),
        ("local", "Europe/Berlin", [], "01:00", "11:00"),
    ],
)
def test_timestamps_are_on_the_sessions_clock(
    headrace, service, body, zone, ran_in, set_to, clock, instant
):
    since = {"t": {"type": "timestamp", "default": "2026-01-31T00:00:00Z"}}
    run = Asker(headrace, body | {"time_zone": zone}).answer("select {{ t }}", parameters=since)
    assert run["hosts"][0]["time_zone"] == ran_in
    assert run["rows"][0][2] == f"2026-01-31T{instant}:00.000001Z"
    assert sent(service, "executePreparedStatement")[0]["data"] == [[f"2026-01-31 {clock}:00"]]
    texts = [each["sqlText"] for each in sent(service, "execute")]
    assert [text.split()[-1] for text in texts if "set time_zone" in text] == set_to


async def test_a_cancel_aborts_the_query(resources, service, body):
    asking = asyncio.create_task(ask(ExasolDriver(resources), body, SLOW))
    await asyncio.to_thread(eventually, lambda: SLOW in str(sent(service, "execute")))
    asking.cancel()
    await asyncio.to_thread(eventually, lambda: sent(service, "abortQuery"))
